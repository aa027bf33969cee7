"""Read what a pickle describes without running it.

Nothing is imported or called: a global becomes its dotted name, and a call becomes a `Record`. Tuples and sets become
lists, and only text keys are kept, because hashing a crafted value can take for ever. So can printing one.
"""

import pickletools
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from agentzoo_plugins.importers.reading import LimitError

MAX_PICKLE_BYTES = 16_000_000
MAX_OPCODES = 50_000
MAX_DIMENSIONS = 8

PERSISTENT = "persistent id"  # the `Record.function` of a reference to data outside the pickle

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"),
    *("SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}


@dataclass(eq=False, repr=False)
class Record:
    """An object that unpickling would have made."""

    function: str
    arguments: Any
    state: Any = None
    items: dict[str, Any] = field(default_factory=dict)


def read_pickle(stream: IO[bytes]) -> Any:
    """The next pickle in `stream`, of protocol 2 to 5."""
    machine = _Machine()
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        if count >= MAX_OPCODES:
            raise LimitError(MAX_OPCODES, "pickle opcodes")
        machine.step(opcode.name, argument)
    return machine.stack.pop()


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def pop_to_mark(self) -> list[Any]:
        return self.pop(len(self.stack) - self.marks.pop())

    def step(self, opcode: str, argument: Any) -> None:
        push = self.stack.append
        match opcode:
            case _ if opcode in _LITERALS:
                push(argument)
            case _ if opcode in _CONSTANTS:
                push(_CONSTANTS[opcode])
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self.marks.append(len(self.stack))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self.memo[len(self.memo) if argument is None else argument] = self.stack[-1]
            case "BINGET" | "LONG_BINGET":
                push(self.memo[argument])
            case "EMPTY_DICT":
                push({})
            case "EMPTY_LIST" | "EMPTY_TUPLE" | "EMPTY_SET":
                push([])
            case "TUPLE" | "FROZENSET":
                push(self.pop_to_mark())
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                push(self.pop(int(opcode[-1])))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                values = self.pop(1) if opcode == "APPEND" else self.pop_to_mark()
                if isinstance(self.stack[-1], list):
                    self.stack[-1].extend(values)
            case "SETITEM" | "SETITEMS":
                values = self.pop(2) if opcode == "SETITEM" else self.pop_to_mark()
                pairs = zip(values[::2], values[1::2], strict=True)
                items_of(self.stack[-1]).update(pair for pair in pairs if isinstance(pair[0], str))
            case "GLOBAL":
                push(argument.replace(" ", "."))
            case "STACK_GLOBAL":
                push(".".join(name[:200] for name in self.pop(2)))  # cut, or each opcode could double a name
            case "REDUCE" | "NEWOBJ":
                function, arguments = self.pop(2)
                push(Record(function if isinstance(function, str) else "", arguments))
            case "BINPERSID":
                push(Record(PERSISTENT, self.stack.pop()))
            case "BUILD" if isinstance(self.stack[-2], Record):
                state = self.stack.pop()
                self.stack[-1].state = state
            case _:
                raise ValueError(f"its pickle has an unexpected {opcode} opcode")


def items_of(value: Any) -> dict[str, Any]:
    """The content of a dict or an OrderedDict."""
    items = value.items if isinstance(value, Record) else value
    if not isinstance(items, dict):
        raise ValueError("a table is missing")
    return items


def sizes(values: Any) -> tuple[int, ...]:
    """A shape or strides."""
    short = isinstance(values, list) and len(values) <= MAX_DIMENSIONS
    if not short or not all(isinstance(value, int) and value >= 0 for value in values):
        raise ValueError("an array has an impossible shape")
    return tuple(values)


def to_array(value: Any) -> np.ndarray:
    """A NumPy array of floats, as protocols before 5 and from 5 on describe one."""
    match value:
        case Record(state=[_, shape, dtype, fortran, bytes(content)]):
            columns_first = fortran is True
        case Record(arguments=[bytes(content) | bytearray(content), dtype, shape, order]):
            columns_first = order == "F"
        case _:
            raise ValueError("an array is missing")
    match dtype:
        case Record("numpy.dtype", ["f2" | "f4" | "f8" as code, *_], [_, "<" | ">" as byte_order, *_]):
            flat = np.frombuffer(content, byte_order + code)
            return flat.reshape(sizes(shape), order="F" if columns_first else "C")
    raise ValueError("an array does not hold floating-point numbers")
