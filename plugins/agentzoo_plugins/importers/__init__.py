from agentzoo.registry import ImporterSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    summary = "Stable-Baselines3 zips, RL Zoo run folders and their Hub repositories"
    return [ImporterSpec("sb3", summary, f"{__name__}.sb3:StableBaselines3")]
