"""Single and double estimates of a maximum, as in figures 1 and 2 of van Hasselt, Guez and Silver 2016."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

ACTIONS = 10
SAMPLED_STATES = np.arange(-6, 7)
STATES = np.linspace(-6, 6, 1201)  # a coarser grid misjudges the steep ends of the degree-9 fits


def estimates(values: np.ndarray, second_opinion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of action values: their maximum, and what `second_opinion` makes of the action that has it."""
    return values.max(axis=1), second_opinion[np.arange(len(values)), values.argmax(axis=1)]


def least_overestimate(actions: int, mean_square: float) -> float:
    """Theorem 1: with equal true values and errors that sum to 0, the maximum is too high by at least this."""
    return math.sqrt(mean_square / (actions - 1))


def expected_normal_maximum(actions: int) -> float:
    """The integral of x m phi(x) Phi(x)^(m - 1)."""
    x = np.linspace(-8, 8, 1601)
    density, below = np.exp(-x * x / 2) / math.sqrt(2 * math.pi), np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2
    return float(np.trapezoid(x * actions * density * below ** (actions - 1), x))


def bias_under_normal_errors(actions: int, repetitions: int, rng: np.random.Generator) -> dict[str, float]:
    """One pair of bars in figure 1."""
    single, double = estimates(*rng.standard_normal((2, repetitions, actions)))
    return {
        "actions": actions,
        "repetitions": repetitions,
        "single": single.mean(),
        "double": double.mean(),
        "single_standard_error": single.std(ddof=1) / math.sqrt(repetitions),
        "double_standard_error": double.std(ddof=1) / math.sqrt(repetitions),
        "single_exact": expected_normal_maximum(actions),
    }


class Approximation(NamedTuple):
    """One row of figure 2. All actions have the same true value, and each is fitted without two of the states."""

    name: str
    truth: Callable[[np.ndarray], np.ndarray]
    degree: int

    def samples(self, action: int) -> np.ndarray:
        return np.delete(SAMPLED_STATES, [action + 1, action + 2])

    def fits(self) -> np.ndarray:
        """[states, actions]"""
        seen = map(self.samples, range(ACTIONS))
        return np.stack([Polynomial.fit(states, self.truth(states), self.degree)(STATES) for states in seen], axis=1)

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the single and the double estimate in each state. An action's second opinion is the fit five along."""
        errors = self.fits() - self.truth(STATES)[:, None]
        return estimates(errors, np.roll(errors, ACTIONS // 2, axis=1))

    def summary(self) -> dict[str, str | float]:
        single, double = self.errors()
        return {"true_value": self.name, "degree": self.degree, "single": single.mean(), "double": double.mean()}


def _bump(states: np.ndarray) -> np.ndarray:
    return 2 * np.exp(-(states**2))


APPROXIMATIONS = [
    Approximation("sin(s)", np.sin, 6),
    Approximation("2 exp(-s^2)", _bump, 6),
    Approximation("2 exp(-s^2)", _bump, 9),
]
