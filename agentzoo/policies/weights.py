"""Weights to and from safetensors bytes."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from agentzoo.errors import AgentZooError, IncompatibleError
from agentzoo.policies.critic import Critic
from agentzoo.policies.policy import Policy
from agentzoo.zoo import Manifest
from agentzoo.zoo.folder import read_weights
from agentzoo.zoo.manifest import CRITIC, MANIFEST, WEIGHTS

log = logging.getLogger(__name__)

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def serialise(tensors: Mapping[str, Tensor]) -> bytes:
    """Equal weights give equal bytes."""
    # safetensors refuses channels-last tensors and views of one storage, and ours are both.
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    return safetensors.torch.save(plain)


def _read_tensors(folder: Path, manifest: Manifest, name: str) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(read_weights(folder, manifest, name))
    except (SafetensorError, KeyError) as error:
        raise AgentZooError(f"{folder / name} is not a safetensors file that torch can read: {error}") from None


def _misfit(given: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> str:
    """The first difference in names or shapes, in words."""
    for name in sorted({*wanted, *given}):
        shapes = [tuple(side[name].shape) if name in side else "absent" for side in (given, wanted)]
        if shapes[0] != shapes[1]:
            return f"{name} is {shapes[0]}, and should be {shapes[1]}"
    return ""


def _has_critic(folder: Path, manifest: Manifest) -> bool:
    return CRITIC in manifest.sha256 and (folder / CRITIC).exists()


def inherit_policy(policy: Policy, source: Policy) -> None:
    if misfit := _misfit(source.state_dict(), policy.state_dict()):
        raise IncompatibleError(
            f"The agent to start from, which has a {source.config.head.name} head, does not fit this recipe: {misfit}. "
            "Use an algorithm of its family, and leave the network's settings out."
        )
    policy.load_state_dict(source.state_dict())


def inherit_critic(critic: nn.Module, folder: Path, manifest: Manifest) -> None:
    stored = _read_tensors(folder, manifest, CRITIC) if _has_critic(folder, manifest) else {}
    if _misfit(stored, critic.state_dict()):
        log.warning("The agent to start from has no critic that fits this algorithm, so a new one is learnt.")
    else:
        critic.load_state_dict(stored)


def _fill(module: ModuleT, stored: Mapping[str, Tensor]) -> ModuleT:
    """Give a module from the meta device its weights, in its own dtypes and memory layouts."""
    laid_out = {
        name: torch.empty_strided(like.shape, like.stride(), dtype=like.dtype).copy_(stored[name])
        for name, like in module.state_dict().items()
    }
    module.load_state_dict(laid_out, assign=True)
    return module.requires_grad_(False)


def read_policy(folder: Path, manifest: Manifest) -> Policy:
    stored = _read_tensors(folder, manifest, WEIGHTS)
    # Built without memory, so that a manifest cannot allocate more than its weights file holds.
    with torch.device("meta"):
        policy = Policy(manifest.policy, manifest.spaces)
    if misfit := _misfit(stored, policy.state_dict()):
        raise AgentZooError(f"{folder / WEIGHTS} does not fit {MANIFEST}: {misfit}.")
    return _fill(policy, stored)


def read_critic(folder: Path, manifest: Manifest) -> Critic | None:
    """None if the folder has no critic, or one that only its own algorithm understands."""
    if not _has_critic(folder, manifest):
        return None
    stored = _read_tensors(folder, manifest, CRITIC)
    with torch.device("meta"):
        kinds = [Critic(manifest.policy.network, manifest.spaces, of_actions) for of_actions in (False, True)]
    return next((_fill(critic, stored) for critic in kinds if not _misfit(stored, critic.state_dict())), None)
