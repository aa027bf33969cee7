from agentzoo.registry import ExplorationSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [
        ExplorationSpec("greedy", "Always the policy's best action", f"{__name__}.greedy:Greedy"),
        ExplorationSpec("epsilon-greedy", "A random action with chance epsilon", f"{__name__}.greedy:EpsilonGreedy"),
        ExplorationSpec("epsilon-soft", "The best action with chance epsilon", f"{__name__}.greedy:EpsilonSoft"),
        ExplorationSpec("softmax", "Chances that grow with action values", f"{__name__}.sampling:Softmax"),
        ExplorationSpec("sample", "Draws from a stochastic policy", f"{__name__}.sampling:Sample"),
        ExplorationSpec("gaussian", "Normal noise on a continuous action", f"{__name__}.noise:Gaussian"),
        ExplorationSpec("ornstein-uhlenbeck", "Noise that drifts over time", f"{__name__}.noise:OrnsteinUhlenbeck"),
    ]
