"""Studies, and the exact answers and quick simulations that they are built on."""

from agentzoo.experiments.simulation import Simulation
from agentzoo.experiments.tables import TransitionTable, evaluate_exactly, expected_return, value_iteration

__all__ = ["Simulation", "TransitionTable", "evaluate_exactly", "expected_return", "value_iteration"]
