from agentzoo.registry import AlgorithmSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [AlgorithmSpec("qrdqn", "Quantile-regression DQN", f"{__name__}.algorithm:QRDQN", ("discrete",))]
