"""The few formulas that stochastic policies need. `torch.distributions` checks values, which rules out capture."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from agentzoo.learning.losses import taken

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def categorical(logits: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    """[B] log-probabilities of the actions, and [B] entropies."""
    logs = logits.log_softmax(dim=1)
    return taken(logs, action), -(logs.exp() * logs).sum(dim=1)


def normal(mean: Tensor, log_std: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    """As `categorical`, for [B, A] independent normals."""
    entropy = (log_std + (LOG_ROOT_TWO_PI + 0.5)).sum(dim=1)
    return _normal_log_density((action - mean) / log_std.exp(), log_std).sum(dim=1), entropy


def squashed_sample(mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
    """[B, A] draws of tanh(u) for a normal u, and their [B] log-densities. Gradients pass through both."""
    noise = torch.empty_like(mean).normal_()
    u = torch.addcmul(mean, log_std.exp(), noise)
    log_cosh = functional.softplus(u, beta=2).mul(2) - u - math.log(2)  # finite for any u; tanh's slope is 1 / cosh^2
    return u.tanh(), _normal_log_density(noise, log_std).add(log_cosh, alpha=2).sum(dim=1)


def _normal_log_density(standardised: Tensor, log_std: Tensor) -> Tensor:
    return -LOG_ROOT_TWO_PI - torch.addcmul(log_std, standardised, standardised, value=0.5)
