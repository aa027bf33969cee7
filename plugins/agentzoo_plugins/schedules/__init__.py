from agentzoo.registry import ScheduleSpec, Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [
        ScheduleSpec("constant", "One value throughout", f"{__name__}.by_step:Constant"),
        ScheduleSpec("linear", "A straight line from start to end", f"{__name__}.by_step:Linear"),
        ScheduleSpec("exponential", "Decay by a factor each step, down to end", f"{__name__}.by_step:Exponential"),
        ScheduleSpec("visits", "Decay with a table's visit counts", f"{__name__}.by_visits:Visits"),
    ]
