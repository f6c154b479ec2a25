"""Traced arrays that are more than one node: stacks of curves, joined vectors, short lists.

A graph's node is one number or one column. Any other array is cut into cells that are: it is split
at every index along all axes but one, and at `cuts` along that one. A cell of length 1 is a scalar.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import talweg._core as _core

Tracer = _core.Tracer
#: A Tracer, an ndarray of numbers, or a number.
Value = Any
Cells = NDArray[np.object_]

#: Each cell is traced and compiled apart, so with more than this a callback is quicker.
MOST_CELLS = 2048
#: The same for operands that are cut alike, which multiplies their cells.
MOST_ALIGNED_CELLS = 8 * MOST_CELLS
#: Elements of a column are cheap, since they can be joined up again.
MOST_ELEMENTS = 50_000


class Blocks(NamedTuple):
    cells: Cells
    axis: int
    cuts: Sequence[int]


def is_tracer(value: Value) -> bool:
    return type(value) is Tracer


def blocks_of(value: Value) -> Blocks | None:
    return value._blocks if is_tracer(value) else None


def is_column(value: Value) -> bool:
    """Whether its elements can be rearranged at will, by rearranging the data that it reads."""
    return not is_tracer(value) or (value._blocks is None and not value._has_window)


def shape_of(value: Value) -> tuple[int, ...]:
    return getattr(value, "shape", ())


def stand_in(shape: Sequence[int]) -> NDArray[Any]:
    """An array of this shape that takes no memory, for working out other shapes."""
    return np.ndarray(shape, bool, b"0", strides=[0] * len(shape))


def objects(items: Iterable[Value], shape: Sequence[int]) -> Cells:
    return np.fromiter(items, object, math.prod(shape)).reshape(shape)


def assemble(anchor: Value, cells: Cells, axis: int, cuts: Sequence[int]) -> Value:
    """The array that has these cells. `anchor` is any tracer of the recording."""
    shape = (*cells.shape[:axis], cuts[-1], *cells.shape[axis + 1 :])
    if cells.size == 0:
        return np.empty(shape)
    whole = cells.item() if cells.size == 1 else anchor._rejoined(cells.ravel().tolist())
    if whole is not None:
        return anchor._lift(plain(whole))._with_shape(shape)
    return anchor._with_blocks(Blocks(cells, axis, cuts), shape)


def plain(number: Value) -> Value:
    return number.item() if isinstance(number, np.generic) else number


def from_scalars(anchor: Value, scalars: Any) -> Value:
    if not isinstance(scalars, np.ndarray) or scalars.dtype != object:
        return scalars
    if scalars.ndim == 0:
        return scalars.item()
    if any(shape_of(each) for each in scalars.flat):
        anchor._refuse("it keeps arrays inside an array of objects")
    return assemble(anchor, scalars, 0, range(len(scalars) + 1))


def scalars_of(value: Value) -> Cells:
    """An array of objects, with one for each element."""
    if not is_tracer(value):
        return np.asarray(value, object)
    if value.size > (MOST_ELEMENTS if is_column(value) else MOST_CELLS):
        value._refuse("it takes a long array apart, as np.asarray and np.array do")
    if not value.shape:
        return objects([value], ())
    blocks = blocks_of(value)
    if blocks is None:
        flat = value._with_shape([value.size])
        return objects(map(flat.__getitem__, range(value.size)), value.shape)
    return recut(blocks, range(blocks.cuts[-1] + 1)).copy()


def part(vector: Value, start: int, stop: int) -> Value:
    return vector[start] if stop == start + 1 else vector[start:stop]


def recut(blocks: Blocks, cuts: Sequence[int]) -> Cells:
    """The cells between other cuts, which must not straddle the present ones."""
    if list(cuts) == list(blocks.cuts):
        return blocks.cells
    lines = blocks.cells.swapaxes(blocks.axis, -1)

    def piece(line: Cells, start: int, stop: int) -> Value:
        k = bisect.bisect_right(blocks.cuts, start) - 1
        offset, end = blocks.cuts[k], blocks.cuts[k + 1]
        return (
            line[k]
            if (start, stop) == (offset, end)
            else part(line[k], start - offset, stop - offset)
        )

    pieces = (
        piece(line, *ends)
        for line in lines.reshape(-1, lines.shape[-1])
        for ends in itertools.pairwise(cuts)
    )
    return objects(pieces, (*lines.shape[:-1], len(cuts) - 1)).swapaxes(-1, blocks.axis)


def split(value: Value, axis: int) -> Blocks:
    """The value in cells that are as long as they can be along one axis."""
    shape, blocks = value.shape, blocks_of(value)
    if blocks is not None:
        return (
            blocks
            if blocks.axis == axis
            else Blocks(scalars_of(value), axis, range(shape[axis] + 1))
        )
    flat = value._with_shape([value.size]) if is_tracer(value) else value.reshape(-1)
    length, step = shape[axis], math.prod(shape[axis + 1 :])
    starts = (
        k for block in range(0, value.size, length * step) for k in range(block, block + step)
    )
    lines = (flat[k] if length == 1 else flat[k : k + length * step : step] for k in starts)
    return Blocks(objects(lines, (*shape[:axis], 1, *shape[axis + 1 :])), axis, (0, length))


def longest_run(value: Value) -> tuple[int, int]:
    """The length of its longest possible cell, and that cell's axis counted from the last."""
    shape, blocks = shape_of(value), blocks_of(value)
    if blocks is not None:
        return max(b - a for a, b in itertools.pairwise(blocks.cuts)), len(shape) - blocks.axis
    return max(((length, len(shape) - axis) for axis, length in enumerate(shape)), default=(0, 1))


def natural_blocks(anchor: Value, value: Value) -> Blocks:
    length, from_last = longest_run(value)
    if blocks_of(value) is None and value.size > MOST_CELLS * length:
        anchor._refuse("it works on too many rows of a matrix")
    return split(value, len(value.shape) - from_last)


def aligned(
    anchor: Value, operands: Sequence[Value], shape: Sequence[int]
) -> tuple[list[Cells], int, Sequence[int]]:
    """The cells of arrays that broadcast together, cut alike; and the axis and its cuts."""
    from_last = max(map(longest_run, operands))[1]
    length = shape[-from_last]
    if math.prod(shape) > MOST_CELLS * length:
        anchor._refuse("it works on too many rows of a matrix")
    along = {
        k: split(value, len(value.shape) - from_last)
        for k, value in enumerate(operands)
        if len(shape_of(value)) >= from_last and value.shape[-from_last] == length
    }
    cuts = sorted({cut for blocks in along.values() for cut in blocks.cuts})
    if math.prod(shape) * (len(cuts) - 1) > MOST_ALIGNED_CELLS * length:
        anchor._refuse("it takes a long array apart")
    cells = [recut(along[k], cuts) if k in along else scalars_of(v) for k, v in enumerate(operands)]
    return cells, len(shape) - from_last, cuts


def cell_by_cell(
    anchor: Value, function: Callable[..., Value], operands: Sequence[Value], shape: Sequence[int]
) -> Value:
    cells, axis, cuts = aligned(anchor, operands, shape)
    together = np.broadcast(*cells)
    results = itertools.starmap(function, together)
    return assemble(anchor, objects(results, together.shape), axis, cuts)


def total(anchor: Value, value: Value, axis: int | None) -> Value:
    """The sum along an axis, or of everything."""
    if is_tracer(value) and value._blocks is None and (axis is None or len(value.shape) == 1):
        return value._total()
    cells, long_axis, cuts = natural_blocks(anchor, value)
    if axis is not None and axis != long_axis:
        return assemble(anchor, np.add.reduce(cells, axis), long_axis - (axis < long_axis), cuts)
    totals = (each._total() if is_tracer(each) else np.sum(each) for each in cells.ravel().tolist())
    return from_scalars(anchor, np.add.reduce(objects(totals, cells.shape), axis))


def transposed(anchor: Value, value: Value, order: Sequence[int]) -> Value:
    cells, axis, cuts = natural_blocks(anchor, value)
    return assemble(anchor, cells.transpose(order), list(order).index(axis), cuts)


def joined(anchor: Value, arrays: Sequence[Value], axis: int) -> Value:
    """As np.concatenate."""
    arrays = [each for each in arrays if each.size]
    ndim = len(arrays[0].shape)
    long_axis = ndim - max(map(longest_run, arrays))[1]
    parts = [split(each, long_axis) for each in arrays]
    if axis != long_axis:
        cuts = sorted({cut for blocks in parts for cut in blocks.cuts})
        return assemble(
            anchor, np.concatenate([recut(b, cuts) for b in parts], axis), long_axis, cuts
        )
    cuts = [0]
    for blocks in parts:
        cuts += [cuts[-1] + cut for cut in blocks.cuts[1:]]
    return assemble(anchor, np.concatenate([blocks.cells for blocks in parts], axis), axis, cuts)


def pieces_in_order(anchor: Value, value: Value) -> list[Value]:
    """Scalars and vectors that, end to end, are the array in C order."""
    blocks = blocks_of(value)
    if blocks is None:
        return [value]
    in_order = math.prod(value.shape[blocks.axis + 1 :]) == 1
    return (blocks.cells if in_order else scalars_of(value)).ravel().tolist()


def reshaped(anchor: Value, value: Value, shape: Sequence[int]) -> Value:
    if blocks_of(value) is None:
        return value._with_shape(shape)
    if math.prod(shape) != max(shape, default=1):
        if [n for n in shape if n > 1] != [n for n in value.shape if n > 1]:
            return from_scalars(anchor, scalars_of(value).reshape(shape))
        # Only axes of length 1 come or go.
        cells, axis, cuts = value._blocks
        if cuts[-1] == 1:
            return from_scalars(anchor, cells.reshape(shape))
        place = [k for k, n in enumerate(shape) if n > 1][sum(n > 1 for n in value.shape[:axis])]
        counts = (*shape[:place], len(cuts) - 1, *shape[place + 1 :])
        return assemble(anchor, cells.reshape(counts), place, cuts)
    pieces = pieces_in_order(anchor, value)
    cuts = [0, *itertools.accumulate(math.prod(shape_of(each)) for each in pieces)]
    axis = list(shape).index(cuts[-1])
    return assemble(
        anchor,
        objects(pieces, [len(pieces) if k == axis else 1 for k in range(len(shape))]),
        axis,
        cuts,
    )


def rearranged(value: Value, places: NDArray[np.intp]) -> Value:
    """The elements at these places, counted in C order."""
    if places.size == 0:
        return np.empty(places.shape)
    if value._blocks is None:
        first, steps = int(places.flat[0]), np.diff(places.ravel())
        step = int(steps[0]) if steps.size else 1
        if step != 0 and (steps == step).all():
            return value._with_shape([value.size])[first::step][: places.size]._with_shape(
                places.shape
            )
        if not value._has_window:
            return value._gather(places)
    return from_scalars(value, scalars_of(value).ravel()[places])


def indexed(value: Value, key: Any) -> Value:
    """`value[key]`, for a key that holds no tracer."""
    keys = list(key) if type(key) is tuple else [key]
    blocks = blocks_of(value)
    if blocks and all(
        k is None or k is ... or isinstance(k, slice | int | np.integer) for k in keys
    ):
        shape = stand_in(value.shape)[key].shape
        named = [k for k in keys if k is not None]
        gap = named.index(...) if ... in named else len(named)
        named[gap : gap + 1] = [slice(None)] * (len(value.shape) - len(named) + (... in named))
        chosen = range(blocks.cuts[-1])[named[blocks.axis]]
        if isinstance(chosen, range) and chosen.step == 1 and math.prod(shape) > 0:
            cuts = [chosen.start, *(c for c in blocks.cuts if c in chosen[1:]), chosen.stop]
            kept = [k if isinstance(k, slice) else slice(k, k + 1 or None) for k in named]
            kept[blocks.axis] = slice(None)
            cells = recut(blocks, cuts)[tuple(kept)]
            taken = assemble(value, cells, blocks.axis, [cut - cuts[0] for cut in cuts])
            return reshaped(value, taken, shape)
        if isinstance(chosen, int) and len(value.shape) == 1 and not shape:
            return recut(blocks, (chosen, chosen + 1)).item()
    return rearranged(value, np.asarray(np.arange(value.size).reshape(value.shape)[key]))
