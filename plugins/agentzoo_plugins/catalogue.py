from agentzoo.registry import CatalogueSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [CatalogueSpec("agentzoo", "The agents and recipes that ship with agentzoo", "agentzoo_model_cards")]
