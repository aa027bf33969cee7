from agentzoo.registry import ExplorationSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [
        ExplorationSpec("greedy", "Always the policy's best action", f"{__name__}.greedy:Greedy"),
        ExplorationSpec("epsilon-greedy", "A random action with chance epsilon", f"{__name__}.greedy:EpsilonGreedy"),
        ExplorationSpec("gaussian", "Normal noise on a continuous action", f"{__name__}.noise:Gaussian"),
    ]
