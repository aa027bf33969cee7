"""Gymnasium wrappers for what Gymnasium's own do not cover. They need nothing else from agentzoo, and no torch."""

from agentzoo.wrappers.lives import LifeLossTerminates, ServeWithFire
from agentzoo.wrappers.observations import HideObservation, TimeFeature

__all__ = ["HideObservation", "LifeLossTerminates", "ServeWithFire", "TimeFeature"]
