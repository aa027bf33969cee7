from agentzoo.registry import AlgorithmSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [
        AlgorithmSpec("dqn-2013", "Deep Q-learning with no target network", f"{__name__}.dqn:DQN2013", ("discrete",)),
        AlgorithmSpec("dqn", "Deep Q-learning with a target network", f"{__name__}.dqn:DQN", ("discrete",)),
        AlgorithmSpec("ddqn", "Double DQN", f"{__name__}.dqn:DoubleDQN", ("discrete",)),
        AlgorithmSpec("ddpg", "Deep deterministic policy gradient", f"{__name__}.ddpg:DDPG", ("continuous",)),
    ]
