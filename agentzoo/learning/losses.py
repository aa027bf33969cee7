"""Targets and losses, as pure functions of tensors.

`discount` is gamma to the power of the steps taken, or 0 where the episode terminated.
"""

import torch
from torch import Tensor
from torch.nn import functional

from agentzoo.policies.rescaling import rescale as rescale
from agentzoo.policies.rescaling import unscale as unscale


def taken(values: Tensor, action: Tensor) -> Tensor:
    """[B] the value of each row's action, from [B, A] values and [B] indices. B may be several axes."""
    return values.gather(-1, action.unsqueeze(-1)).squeeze(-1)


def allowed(values: Tensor, mask: Tensor | None) -> Tensor:
    """[B, A] values or logits, with those of forbidden actions so low that they are never chosen."""
    return values if mask is None else torch.where(mask, values, -1e30)


def bootstrap(reward: Tensor, discount: Tensor, next_value: Tensor) -> Tensor:
    """y = r + d V(s'). No gradient passes through it."""
    return torch.addcmul(reward, discount, next_value.detach())


def q_target(reward: Tensor, discount: Tensor, next_q: Tensor) -> Tensor:
    """y = r + d max_b Q(s', b) (Mnih et al. 2013 with the online network's values, 2015 with the target's)."""
    return bootstrap(reward, discount, next_q.amax(dim=1))


def double_q_target(reward: Tensor, discount: Tensor, next_q_online: Tensor, next_q_target: Tensor) -> Tensor:
    """y = r + d Q_target(s', argmax_b Q_online(s', b)) (van Hasselt, Guez and Silver 2016)."""
    return bootstrap(reward, discount, taken(next_q_target, next_q_online.argmax(dim=1)))


def n_step_targets(reward: Tensor, value: Tensor, length: Tensor, terminated: Tensor, gamma: float, n: int) -> Tensor:
    """[T, B] y_t = sum_{k<n} gamma^k r_{t+k} + gamma^n V(s_{t+n}), with fewer steps where a sequence ends sooner.

    `reward` is [T, B] and `value` [T + 1, B]. Each sequence has `length` steps, and the rest is padding.
    """
    time = torch.arange(len(reward), device=reward.device).unsqueeze(1)
    ahead = time.T - time
    discounts = torch.where((ahead >= 0) & (ahead < n), gamma**ahead, 0.0)
    end = torch.minimum(time + n, length)
    discount = torch.where((end == length) & terminated, 0.0, gamma ** (end - time).clamp_min(0))
    return bootstrap(discounts @ torch.where(time < length, reward, 0.0), discount, value.gather(0, end))


def sequence_error(error: Tensor, length: Tensor, max_share: float) -> Tensor:
    """[B] eta max|delta| + (1 - eta) mean|delta| (Kapturowski et al. 2019). The [T, B] errors are 0 in padding."""
    size = error.abs()
    return max_share * size.amax(dim=0) + (1 - max_share) * size.sum(dim=0) / length


def standardised(values: Tensor) -> Tensor:
    return (values - values.mean()) / (values.std() + 1e-8)


def policy_gradient(log_probability: Tensor, advantage: Tensor) -> Tensor:
    """-mean(log pi(a|s) A). No gradient passes through A."""
    return -(log_probability * advantage.detach()).mean()


def clipped_surrogate(log_probability: Tensor, old_log_probability: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-mean(min(r A, clip(r, 1 - clip, 1 + clip) A)) for the ratio r of new to old (Schulman et al. 2017)."""
    ratio = (log_probability - old_log_probability).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def huber(value: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    """The mean loss that is quadratic for errors up to 1 and linear beyond."""
    return _mean(functional.huber_loss(value, target, reduction="none"), weight)


def squared_error(value: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    return _mean(functional.mse_loss(value, target, reduction="none"), weight)


def _mean(each: Tensor, weight: Tensor | None) -> Tensor:
    """As a dot product, which on so few numbers takes a fraction of the time of `mean`."""
    each = (each if weight is None else weight * each).flatten()
    return torch.dot(each, torch.ones_like(each) / len(each))
