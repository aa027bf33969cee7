"""Lay a Stable-Baselines3 actor's weights out for the `mlp` or `cnn` network and a core head."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from agentzoo.errors import IncompatibleError
from agentzoo.zoo import PolicyConfig
from agentzoo.zoo.spaces import Spaces
from agentzoo_plugins.importers.sb3_archive import Archive, Data, Statistics, class_name, unsupported
from agentzoo_plugins.importers.state_dicts import MAX_NUMBERS


@dataclass(frozen=True)
class Family:
    """Where one kind of policy keeps its layers."""

    algorithm: str
    extractors: tuple[str, ...]  # the first that exists acts
    stacks: tuple[str, ...]  # dense layers in order, the head last
    unused: tuple[str, ...]  # critics, targets and exploration noise


_CRITICS = ("critic.", "critic_target.", "features_extractor.")
_NOISE = ("actor.log_std", "actor.sde_features_extractor.")

FAMILIES = {
    "stable_baselines3.dqn.policies": Family(
        "dqn", ("q_net.features_extractor",), ("q_net.q_net",), ("q_net_target.", "features_extractor.")
    ),
    "sb3_contrib.qrdqn.policies": Family(
        "qrdqn",
        ("quantile_net.features_extractor",),
        ("quantile_net.quantile_net",),
        ("quantile_net_target.", "features_extractor."),
    ),
    "stable_baselines3.td3.policies": Family(
        "td3", ("actor.features_extractor",), ("actor.mu",), ("actor_target.", *_CRITICS)
    ),
    "stable_baselines3.sac.policies": Family(
        "sac", ("actor.features_extractor",), ("actor.latent_pi", "actor.mu"), (*_NOISE, *_CRITICS)
    ),
    "sb3_contrib.tqc.policies": Family(
        "tqc", ("actor.features_extractor",), ("actor.latent_pi", "actor.mu"), (*_NOISE, *_CRITICS)
    ),
    "stable_baselines3.common.policies": Family(
        "a2c",
        ("pi_features_extractor", "features_extractor"),
        ("mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net"),
        (
            *("mlp_extractor.value_net.", "value_net.", "log_std"),
            *("features_extractor.", "vf_features_extractor.", "sde_features_extractor."),
        ),
    ),
}
ON_POLICY = ("a2c", "ppo", "trpo")

ACTIVATIONS = {
    f"<class 'torch.nn.modules.activation.{theirs}'>": ours
    for theirs, ours in {
        "ReLU": "relu",
        "Tanh": "tanh",
        "ELU": "elu",
        "GELU": "gelu",
        "SiLU": "silu",
        "LeakyReLU": "leaky-relu",
    }.items()
}
EXTRACTORS = [f"<class 'stable_baselines3.common.torch_layers.{name}'>" for name in ("FlattenExtractor", "NatureCNN")]
NATURE_CONVOLUTIONS = [[32, 8, 4], [64, 4, 2], [64, 3, 1]]  # filters, size, stride


class Layer(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray


def algorithm_of(data: Data) -> str:
    module = data.policy_class.module
    if module not in FAMILIES:
        raise unsupported(f"a policy from {module[:80]}")
    algorithm = FAMILIES[module].algorithm
    if algorithm == "a2c":
        return "ppo" if data.clip_range is not None else "trpo" if data.cg_max_steps is not None else "a2c"
    if algorithm == "td3" and data.policy_delay == 1 and data.policy_kwargs.n_critics == 1:
        return "ddpg"
    return algorithm


def convert_policy(
    archive: Archive, spaces: Spaces, statistics: Statistics | None
) -> tuple[PolicyConfig, dict[str, np.ndarray]]:
    """The policy's description and weights. `spaces` has been checked against the archive's own."""
    data, options = archive.data, archive.data.policy_kwargs
    algorithm = algorithm_of(data)
    if options.features_extractor_class not in (None, *EXTRACTORS):
        raise unsupported(f"the features extractor {class_name(options.features_extractor_class or '')}")
    if options.activation_fn not in (None, *ACTIVATIONS):
        raise unsupported(f"the activation {class_name(options.activation_fn or '')}")
    if spaces.images and (statistics or not options.normalize_images):
        raise unsupported("VecNormalize on images" if statistics else "normalize_images=False")
    activation = ACTIVATIONS.get(options.activation_fn or "", "tanh" if algorithm in ON_POLICY else "relu")
    convolutions, (*hidden, output) = _acting_layers(archive.tensors, FAMILIES[data.policy_class.module])

    maps = _feature_maps(convolutions, data.observation_space.sides) if convolutions else None
    _require_chain(math.prod(maps) if maps else spaces.observation[0].features, [*hidden, output])
    network: dict[str, Any] = {"name": "mlp"}
    dense = "model.network.layers"
    if maps:
        network, dense = {"name": "cnn", "convolutions": NATURE_CONVOLUTIONS}, "model.network.dense.layers"
        if not hidden:
            raise _misfit("NatureCNN has no dense layer")
        # The first dense layer is NatureCNN's own, and has ReLU whatever the others have.
        kernels, bias = hidden[0].weight.reshape(-1, *maps), hidden[0].bias
        if len(hidden) == 1 or activation == "relu":
            # Theirs flattens the last maps channel by channel, and ours pixel by pixel.
            hidden[0], activation = Layer(kernels.transpose(0, 2, 3, 1).reshape(len(bias), -1), bias), "relu"
        elif maps[1] == maps[2]:
            # Our dense layers share one activation, so it becomes a convolution that covers the whole map.
            network["convolutions"] = [*NATURE_CONVOLUTIONS, [len(bias), maps[1], 1]]
            convolutions, hidden = [*convolutions, Layer(kernels, bias)], hidden[1:]
        else:
            raise unsupported(f"{activation} layers after NatureCNN on images that are not square")
    network |= {"hidden": [len(layer.bias) for layer in hidden], "activation": activation}

    head, output = _head(algorithm, data, spaces, output)
    layers = {
        **{f"model.network.convolutions.{depth}": layer for depth, layer in enumerate(convolutions)},
        **{f"{dense}.{depth}": layer for depth, layer in enumerate(hidden)},
        "model.head.linear": output,
    }
    weights = {f"{name}.{part}": array for name, layer in layers.items() for part, array in layer._asdict().items()}
    if statistics:
        network |= {"normalise": True, "normalise_clip": statistics.clip, "normalise_epsilon": statistics.epsilon}
        moments = {"mean": statistics.mean.ravel(), "variance": statistics.variance.ravel(), "count": statistics.count}
        weights |= {f"encoder.normaliser.{name}": np.asarray(value) for name, value in moments.items()}
    return PolicyConfig.model_validate({"network": network, "head": head}), weights


def _acting_layers(tensors: dict[str, np.ndarray], family: Family) -> tuple[list[Layer], list[Layer]]:
    """The convolutions and the dense layers. Every other tensor must be known to play no part in acting."""
    left = dict(tensors)

    def take(name: str) -> list[Layer]:
        """One layer, or those of a `Sequential` in which an activation follows each."""
        layers = []
        for layer in [name] if f"{name}.weight" in left else (f"{name}.{2 * depth}" for depth in range(len(tensors))):
            if not {f"{layer}.weight", f"{layer}.bias"} <= left.keys():
                break
            layers.append(Layer(*(_finite(f"{layer}.{part}", left.pop(f"{layer}.{part}")) for part in Layer._fields)))
        return layers

    extractor = next((name for name in family.extractors if any(key.startswith(f"{name}.") for key in left)), None)
    convolutions, dense = (take(f"{extractor}.cnn"), take(f"{extractor}.linear")) if extractor else ([], [])
    if len(dense) > bool(convolutions):
        raise unsupported("a features extractor of its own")
    dense += [layer for stack in family.stacks for layer in take(stack)]
    for name in left:
        if name.startswith(f"{extractor}.") or not name.startswith(family.unused):
            raise unsupported(f"a layer of its own, {name[:80]}")
    if not dense:
        raise _misfit("there is no layer that chooses actions")
    return convolutions, dense


def _misfit(cause: str) -> IncompatibleError:
    return IncompatibleError(f"The weights in policy.pth do not make a policy: {cause}. Check where the zip came from.")


def _finite(name: str, tensor: np.ndarray) -> np.ndarray:
    if not (np.abs(tensor) <= np.finfo(np.float32).max).all():
        raise _misfit(f"{name} is not finite")
    return tensor.astype(np.float32)


def _feature_maps(convolutions: list[Layer], image: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of NatureCNN's last maps. Weights do not show strides, so no other convolutions will do."""
    if len(image) != 3 or len(convolutions) != len(NATURE_CONVOLUTIONS):
        raise unsupported("convolutions other than NatureCNN's")
    for layer, (filters, size, stride) in zip(convolutions, NATURE_CONVOLUTIONS, strict=True):
        if (layer.weight.shape, layer.bias.shape) != ((filters, image[0], size, size), (filters,)):
            raise unsupported("convolutions other than NatureCNN's")
        image = (filters, *((side - size) // stride + 1 for side in image[1:]))
    return image


def _require_chain(width: int, layers: list[Layer]) -> None:
    for weight, bias in layers:
        if bias.ndim != 1 or weight.shape != (len(bias), width):
            raise _misfit(f"a layer of shape {weight.shape} is given {width} features")
        width = len(bias)


def _head(algorithm: str, data: Data, spaces: Spaces, output: Layer) -> tuple[dict[str, Any], Layer]:
    action, outputs, options = spaces.action, len(output.bias), data.policy_kwargs
    binary = data.action_space.kind == "MultiBinary"
    expected = action.size if binary else action.features
    quantiles = max(outputs // expected, 1) if algorithm == "qrdqn" else 1
    if outputs != expected * quantiles:
        raise _misfit(f"it has {outputs} outputs for the actions {action}")
    if algorithm in ("dqn", "qrdqn") and data.action_space.kind == "Discrete":
        return {"name": "q-values"} if algorithm == "dqn" else {"name": "quantiles", "quantiles": quantiles}, output
    if algorithm in ON_POLICY and action.type == "discrete":
        if spaces.action_size * output.weight.shape[1] > MAX_NUMBERS:
            raise unsupported(f"{spaces.action_size:,} joint actions, past the limit of {MAX_NUMBERS:,} weights")
        return {"name": "categorical"}, Layer(*(_joint_logits(rows, action.counts, binary) for rows in output))
    if algorithm in ON_POLICY:
        if options.squash_output and not data.use_sde:
            raise unsupported("squash_output without gSDE")
        return {"name": "deterministic", "squash": options.squash_output}, output
    if algorithm in ("dqn", "qrdqn") or action.type == "discrete":
        raise unsupported(f"{algorithm} with {data.action_space.kind} actions")
    clips = algorithm in ("sac", "tqc") and data.use_sde and options.clip_mean > 0
    return {"name": "deterministic", "squash": True, "limit": options.clip_mean if clips else None}, output


def _joint_logits(rows: np.ndarray, counts: tuple[int, ...], binary: bool) -> np.ndarray:
    """Theirs has logits for each choice apart, and ours one for each combination: their sum, the same distribution."""
    if binary:  # one logit a bit, against zero
        rows = np.stack([np.zeros_like(rows), rows], axis=1).reshape(-1, *rows.shape[1:])
    choices = np.unravel_index(np.arange(math.prod(counts)), counts)
    parts = np.split(rows, np.cumsum(counts)[:-1])
    return sum((part[choice] for part, choice in zip(parts, choices, strict=True)), start=np.zeros((), np.float32))
