from agentzoo.registry import NetworkSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [
        NetworkSpec("mlp", "Dense layers", f"{__name__}.feedforward:MLP"),
        NetworkSpec("cnn", "Convolutions, then dense layers", f"{__name__}.feedforward:CNN"),
    ]
