"""Weights to and from safetensors bytes."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from agentzoo.errors import AgentZooError
from agentzoo.policies.policy import Policy
from agentzoo.zoo import Manifest
from agentzoo.zoo.folder import read_weights
from agentzoo.zoo.manifest import MANIFEST, WEIGHTS


def serialise(tensors: Mapping[str, Tensor]) -> bytes:
    """Equal weights give equal bytes."""
    # safetensors refuses channels-last tensors and views of one storage, and ours are both.
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    return safetensors.torch.save(plain)


def read_policy(folder: Path, manifest: Manifest) -> Policy:
    path = folder / WEIGHTS
    try:
        stored = safetensors.torch.load(read_weights(folder, manifest))
    except (SafetensorError, KeyError) as error:
        raise AgentZooError(f"{path} is not a safetensors file that torch can read: {error}") from None
    # Built without memory, so that a manifest cannot allocate more than its weights file holds.
    with torch.device("meta"):
        policy = Policy(manifest.policy, manifest.spaces)
    wanted = policy.state_dict()
    for name in sorted({*wanted, *stored}):
        shapes = [tuple(side[name].shape) if name in side else "absent" for side in (stored, wanted)]
        if shapes[0] != shapes[1]:
            raise AgentZooError(f"{path} does not fit {MANIFEST}: {name} is {shapes[0]}, and should be {shapes[1]}.")
    laid_out = {
        name: torch.empty_strided(like.shape, like.stride(), dtype=like.dtype).copy_(stored[name])
        for name, like in wanted.items()
    }
    policy.load_state_dict(laid_out, assign=True)
    return policy.requires_grad_(False)
