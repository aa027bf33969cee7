"""The interface of schedule plugins, and settings that take a schedule."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
)

from agentzoo.registry import ADJUSTABLE, Amount, Count, Fraction, Part, ScheduleSpec, Settings, registry, validate


def _share_of_run(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and value.endswith("%") and info.context:
        return round(float(value[:-1]) / 100 * info.context["steps"])
    return value


# Steps, or a share of the run such as "10%". A share is fixed in steps at the start, and stays if the run is extended.
Duration = Annotated[Count, BeforeValidator(_share_of_run)]


class Schedule(Settings):
    """A number that depends on a count, such as the steps so far. Its fields are its settings."""

    by_visits: ClassVar[bool] = False  # whether the count is of visits, and comes as an array, rather than of steps

    name: str

    @abstractmethod
    def __call__(self, count: int) -> float: ...

    def at(self, step: int, visits: Any) -> Any:
        """One number for this step, or one for each of the counts in `visits`."""
        return self(visits if self.by_visits else step)

    def logged(self, name: str, step: int) -> dict[str, float]:
        """For `metrics`. A schedule of visits has no one value to log."""
        return {} if self.by_visits else {name: self(step)}


def _parser(number: Any) -> PlainValidator:
    def parse(value: Any, info: ValidationInfo) -> Schedule:
        numbers = TypeAdapter(number, config={"allow_inf_nan": False})
        try:
            if not isinstance(value, dict):
                value = {"name": "constant", "value": numbers.validate_python(value)}
            table = f"{(info.context or {}).get('table', '')}.{info.field_name}".lstrip(".")
            kind = registry().get(ScheduleSpec, validate(Part, value, table=table).name).load()
            schedule: Schedule = validate(kind, value, table=table, context=info.context)
            for count in (0, 2**62):
                numbers.validate_python(schedule(count))
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ").removeprefix("Input ")) from None
        return schedule

    return PlainValidator(parse)


def _describe(schedule: Schedule) -> Any:
    return schedule(0) if schedule.name == "constant" else schedule.model_dump(mode="json")


# Types for settings that take a number or a schedule's table, and hold a `Schedule` either way.
ScheduledFraction = Annotated[
    Schedule, _parser(Fraction), PlainSerializer(_describe), Field(validate_default=True), ADJUSTABLE
]
ScheduledAmount = Annotated[
    Schedule, _parser(Amount), PlainSerializer(_describe), Field(validate_default=True), ADJUSTABLE
]
