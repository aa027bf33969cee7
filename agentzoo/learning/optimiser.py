"""The gradient step and target networks, on parameters that are views of one flat tensor.

Clipping, Adam and a target update then take one kernel each, however many layers there are.
"""

import copy
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from agentzoo.learning.schedules import ScheduledAmount
from agentzoo.learning.state import Stateful
from agentzoo.policies import CACHE_LINE
from agentzoo.registry import ADJUSTABLE, Amount, Positive, Settings


class OptimiserSettings(Settings):
    lr: ScheduledAmount = Field(1e-3, description="learning rate")  # type: ignore[assignment]
    optimiser: Literal["adam", "rmsprop"] = Field(
        "adam", description="`rmsprop` is the centred kind of Mnih et al. 2015"
    )
    optimiser_epsilon: Positive = Field(1e-8, description="outside the root for Adam, inside it for RMSProp")
    max_grad_norm: Annotated[Amount, ADJUSTABLE] = Field(
        10.0, description="clip the gradient to this norm; 0 for never"
    )


def _padded_size(tensor: Tensor) -> int:
    return -(-tensor.numel() // CACHE_LINE) * CACHE_LINE


def _views(flat: Tensor, parameters: list[nn.Parameter]) -> list[Tensor]:
    """A piece of `flat` for each parameter, in that parameter's memory layout."""
    pieces = flat.split([_padded_size(parameter) for parameter in parameters])
    return [piece.as_strided(like.shape, like.stride()) for piece, like in zip(pieces, parameters, strict=True)]


def _flatten(parameters: list[nn.Parameter]) -> Tensor:
    flat = torch.zeros(sum(map(_padded_size, parameters)), device=parameters[0].device)
    for parameter, view in zip(parameters, _views(flat, parameters), strict=True):
        parameter.data = view.copy_(parameter.data)
    return flat


class Optimiser(Stateful):
    """Trains `module`, which must be on its final device. No step waits for that device."""

    saved = ["first_moment", "second_moment", "steps"]

    def __init__(self, module: nn.Module, settings: OptimiserSettings) -> None:
        self.module, self.settings = module, settings
        self.parameters = list(module.parameters())
        self.weights = _flatten(self.parameters)
        self.gradient, self.first_moment, self.second_moment = (torch.zeros_like(self.weights) for _ in range(3))
        self._gradient_views = _views(self.gradient, self.parameters)
        self.steps = self.weights.new_zeros(())
        self._stepped = self.weights
        self._rate = settings.lr(0)
        self.lr = self.weights.new_tensor(self._rate)

    @property
    def state(self) -> list[Tensor]:
        """All that a step changes."""
        return [self.weights, self.first_moment, self.second_moment, self.steps]

    def share(self, state: list[Tensor]) -> None:
        """Step this `state`, which other processes step too, without locks. The module takes a copy after each step."""
        self._stepped, self.first_moment, self.second_moment, self.steps = state
        self.weights.copy_(self._stepped)

    def follow_schedule(self, step: int) -> None:
        if (rate := self.settings.lr(step)) != self._rate:
            self._rate = rate
            self.lr.fill_(rate)

    def minimise(self, loss: Tensor) -> None:
        """Step this module alone, whichever others `loss` passed through."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        torch._foreach_copy_(self._gradient_views, gradients)
        excess = None
        if self.settings.max_grad_norm:
            norm = torch.dot(self.gradient, self.gradient).sqrt()
            excess = (norm / self.settings.max_grad_norm).clamp_min(1.0)
        self.steps.add_(1)
        if self.settings.optimiser == "adam":
            self._adam(excess)
        else:
            self._rmsprop(self.gradient if excess is None else self.gradient / excess)
        if self._stepped is not self.weights:
            self.weights.copy_(self._stepped)

    def _adam(self, excess: Tensor | None) -> None:
        # The kernel behind `torch.optim.Adam(fused=True)`. That class costs over a second of imports.
        state: Any = [self._stepped], [self.gradient], [self.first_moment], [self.second_moment], [], [self.steps]
        constants: dict[str, Any] = {
            "beta1": 0.9,
            "beta2": 0.999,
            "weight_decay": 0.0,
            "amsgrad": False,
            "maximize": False,
        }
        torch._fused_adam_(*state, lr=self.lr, eps=self.settings.optimiser_epsilon, grad_scale=excess, **constants)

    def _rmsprop(self, gradient: Tensor) -> None:
        self.first_moment.lerp_(gradient, 0.05)
        self.second_moment.lerp_(gradient.square(), 0.05)
        variance = self.second_moment.addcmul(self.first_moment, self.first_moment, value=-1)
        self._stepped.addcdiv_(gradient * self.lr, (variance + self.settings.optimiser_epsilon).sqrt(), value=-1)


class Target(Stateful):
    """A frozen copy of the module that `optimiser` trains. Call it as you would that module."""

    saved = ["weights"]

    def __init__(self, optimiser: Optimiser) -> None:
        self.module = copy.deepcopy(optimiser.module).requires_grad_(False)
        self.weights, self._source = _flatten(list(self.module.parameters())), optimiser.weights

    def __call__(self, *inputs: Tensor) -> Tensor:
        return self.module(*inputs)

    def follow(self, tau: float = 1.0) -> None:
        """target <- tau * online + (1 - tau) * target."""
        self.weights.lerp_(self._source, tau)
