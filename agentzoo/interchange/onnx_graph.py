"""A whole agent as one graph: what `pack`, the policy and `to_env_actions` do in turn."""

import logging
import math
import warnings

import torch
from torch import Tensor, nn

from agentzoo.environments.spaces import action_bounds
from agentzoo.errors import AgentZooError
from agentzoo.policies import Agent, Policy
from agentzoo.policies.memory import REWARD
from agentzoo.progress import hushed
from agentzoo.zoo.spaces import Leaf

OPSET = 18


class EndToEnd(nn.Module):
    """Takes one batch for each array of the observation space and, if the environment masks actions, their mask.

    A recurrent policy also takes its memories and the last rewards, and gives the memories for the next step.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy, self.spaces = policy, policy.spaces
        self.bounds = [torch.tensor(side) for side in action_bounds(self.spaces.action.low, self.spaces.action.high)]

    def forward(
        self, observations: list[Tensor], mask: Tensor | None, memory: Tensor | None, reward: Tensor | None
    ) -> tuple[Tensor, ...]:
        if memory is not None and reward is not None:
            memory = torch.cat([memory, reward.unsqueeze(1)], dim=1)
        if self.spaces.images:
            packed = observations[0]
        else:
            packed = torch.cat(list(map(_columns, self.spaces.observation, observations)), dim=1)
        outputs = self.policy(packed, memory)
        leaf, greedy = self.spaces.action, outputs["greedy"]
        if mask is not None:
            greedy = outputs["values" if "values" in outputs else "logits"].where(mask, -math.inf).argmax(dim=1)
        actions = _choices(leaf, greedy) if leaf.type == "discrete" else self._within_bounds(leaf, greedy)
        actions = actions.to(getattr(torch, leaf.dtype)).reshape(-1, *leaf.shape)
        if memory is None:
            return (actions,)
        return actions, torch.cat([outputs["state"], (greedy + 1).float().unsqueeze(1)], dim=1)

    def _within_bounds(self, leaf: Leaf, actions: Tensor) -> Tensor:
        low, high = self.bounds
        values = low + (actions + 1.0) * ((high - low) / 2) if self.policy.model.head.rescaled else actions.double()
        values = values.maximum(low).minimum(high)
        return values if leaf.dtype.startswith("float") else values.round()


def _columns(leaf: Leaf, batch: Tensor) -> Tensor:
    columns = batch.reshape(-1, leaf.size)
    if leaf.type == "discrete":
        columns = columns.long() - torch.tensor(leaf.starts)
    return columns.float() / 255 if leaf.is_image else columns.float()


def _choices(leaf: Leaf, indices: Tensor) -> Tensor:
    """From an index into all combinations to each element's own value."""
    if leaf.size == 1:
        return indices + leaf.starts[0]
    strides = torch.tensor([math.prod(leaf.counts[place + 1 :]) for place in range(leaf.size)])
    steps = indices.unsqueeze(1).div(strides, rounding_mode="floor")
    return steps % torch.tensor(leaf.counts) + torch.tensor(leaf.starts)


def onnx_model(agent: Agent) -> bytes:
    leaves, batch = agent.policy.spaces.observation, torch.export.Dim("batch")
    # Two rows, since the exporter takes a size of 1 for a constant.
    examples = [torch.zeros(2, *leaf.shape, dtype=getattr(torch, leaf.dtype)) for leaf in leaves]
    masked, memory = bool(agent.manifest.env.action_mask), agent.policy.blank_memory(2)
    optional = {
        "mask": torch.ones(2, agent.policy.spaces.action_size, dtype=torch.bool) if masked else None,
        "memory": None if memory is None else torch.tensor(memory[:, :REWARD]),
        "reward": None if memory is None else torch.tensor(memory[:, REWARD]),
    }
    given = [name for name, example in optional.items() if example is not None]
    try:
        # The exporter reports on its own internals, and on optional packages that play no part here.
        with hushed("torch.onnx", logging.ERROR), warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                EndToEnd(agent.policy).eval(),
                (examples, *optional.values()),
                input_names=[".".join(map(str, ("observation", *leaf.path))) for leaf in leaves] + given,
                output_names=["action"] + ["next_memory"] * agent.policy.recurrent,
                dynamic_shapes=(
                    [{0: batch} for _ in leaves],
                    *({0: batch} if name in given else None for name in optional),
                ),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        network = agent.manifest.policy.network.name
        raise AgentZooError(f"torch cannot export the {network} network: {cause} Tell its plugin's author.") from error
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    model.metadata_props.add(key="agentzoo.manifest", value=agent.manifest.model_dump_json())
    return model.SerializeToString()
