"""Networks, action heads, and the agent that plays them."""

from agentzoo.policies.agent import Agent, load
from agentzoo.policies.capture import Captured
from agentzoo.policies.critic import Critic
from agentzoo.policies.encoder import float_pixels
from agentzoo.policies.memory import remember
from agentzoo.policies.networks import CACHE_LINE, Network, NetworkSettings, build_network
from agentzoo.policies.policy import Outputs, Policy, choose
from agentzoo.policies.weights import serialise

__all__ = [
    "CACHE_LINE",
    "Agent",
    "Captured",
    "Critic",
    "Network",
    "NetworkSettings",
    "Outputs",
    "Policy",
    "build_network",
    "choose",
    "float_pixels",
    "load",
    "remember",
    "serialise",
]
