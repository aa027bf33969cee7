"""Cut a record down to the work that a replay needs, without changing a bit of its results."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import takewhile

import torch
from torch import Tensor, UntypedStorage

from agentzoo.policies.recording import Call, Recorder, address_of, memory_of, tensors_in


def streamlined(record: Recorder) -> list[Call]:
    """The calls to replay. This uses up the record."""
    held = record.held_elsewhere()
    calls = list(_without_copies(list(_worth_replaying(record.calls)), held))
    homes = _recycled_memory(calls, held)
    for tensor in tensors_in([call.operands for call in calls]):
        if (home := homes.get(address_of(tensor))) is not None:
            tensor.set_(home, tensor.storage_offset(), tensor.shape, tensor.stride())
    return calls


def _worth_replaying(calls: list[Call]) -> Iterator[Call]:
    """Leave out views, which follow their base, blank tensors, and results that cannot change."""
    overwritten = memory_of([tensor for call in calls for tensor in call.written()])
    constant: set[int] = set()
    for call in calls:
        read, made = memory_of(call.inputs), memory_of(call.results)
        if call.op._schema.is_mutable:
            if torch.Tag.inplace_view not in call.op.tags:
                yield call
        elif not (made <= read or "empty" in call.op._opname):
            fixed = read <= constant or call.op._opname in ("ones_like", "zeros_like", "new_zeros")
            if fixed and not made & overwritten and torch.Tag.nondeterministic_seeded not in call.op.tags:
                constant |= made
            else:
                yield call


def _without_copies(calls: list[Call], held: set[int]) -> Iterator[Call]:
    """Make results that are only gathered somewhere, as gradients are, right there."""
    uses = Counter(map(address_of, tensors_in([call.inputs for call in calls])))
    uses.update(held)
    for position, call in enumerate(calls):
        if call.op is not torch.ops.aten._foreach_copy_.default:
            yield call
            continue
        makers, left = _latest_makers(calls[:position], untouched=memory_of(call.args[0])), []
        for home, made in zip(*call.args[:2], strict=True):
            if (maker := makers.get(address_of(made))) and uses[address_of(made)] == 1 and _can_stand_in(home, made):
                (result,) = tensors_in(maker.results)
                maker.results[0] = home.as_strided(result.shape, result.stride())
            else:
                left.append((home, made))
        if left:
            yield call._replace(args=tuple(map(list, zip(*left, strict=True))))


def _latest_makers(calls: list[Call], untouched: set[int]) -> dict[int, Call]:
    """The calls with one result, by its address, since the last that used any memory in `untouched`."""
    since = takewhile(lambda call: not untouched & memory_of(call.operands), reversed(calls))
    return {address: call for call in since if len(call.results) == 1 for address in memory_of(call.results)}


def _can_stand_in(home: Tensor, made: Tensor) -> bool:
    ours, theirs = ((tensor.dtype, tensor.shape, tensor.squeeze().stride()) for tensor in (home, made))
    return ours == theirs and made.nbytes == made.untyped_storage().nbytes()


def _recycled_memory(calls: list[Call], held: set[int]) -> dict[int, UntypedStorage]:
    """A home for each passing result, by its address: that of the latest to be done with, which is still in cache."""
    last_use = {address: call for call in calls for address in memory_of(call.operands)}
    spare: dict[int, list[UntypedStorage]] = defaultdict(list)  # by size
    homes, known = {}, set(held)
    for call in calls:
        known |= memory_of(call.inputs)
        for result in tensors_in(call.results):
            own = result.untyped_storage()
            if own.data_ptr() not in known and result.nbytes == own.nbytes():
                homes[own.data_ptr()] = spare[own.nbytes()].pop() if spare[own.nbytes()] else own
            known.add(own.data_ptr())
        for address in memory_of(call.operands) & homes.keys():
            if last_use[address] is call:
                spare[homes[address].nbytes()].append(homes[address])
    return homes
