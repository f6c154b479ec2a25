"""Reading and writing parts of a tracer, and passing a call to its rule.

A tracer's `_places` is an ndarray of the positions of its elements in a storage, which its views
share. So NumPy does all the index arithmetic, and decides what is a view and what is a copy.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._tracing.masked import PICKS, Masked, is_mask_for
from talweg._tracing.values import (
    DTYPES,
    Remedy,
    Rule,
    Tracer,
    Value,
    computed,
    is_symbolic,
    kind_of,
    known,
    lifted,
    numbers_of,
    operand,
    refuse,
    reshaped,
    shape_of,
    spread,
    symbols_in,
    varies,
    where,
)

#: By the function's public name.
RULES: dict[str, Rule] = {}
#: The functions that are traced even on x alone, which keeps a model a formula in x.
SYMBOLIC: set[str] = set()


def rule(*names: str, symbolic: bool = False) -> Callable[[Rule], Rule]:
    """Registers a rule. A name with no package is NumPy's."""

    def register(function: Rule) -> Rule:
        for name in names:
            name = name if name.startswith("scipy.") else f"numpy.{name}"
            RULES[name] = function
            SYMBOLIC.update([name] if symbolic else [])
        return function

    return register


def dispatch(
    name: str, original: Rule, traced: Rule, arguments: Any, keywords: Any, symbolic: bool
) -> Any:
    """Calls the rule `traced` if it is needed. Whatever that cannot do ends the trace."""
    symbols = symbols_in((*arguments, *keywords.values()))
    varying = any(each._varies for each in symbols)
    if varying or (symbols and symbolic):
        try:
            # With no double among the operands, NumPy would work in the narrower type.
            if all(each._kind == "b" for each in symbols):
                for each in (*arguments, *keywords.values()):
                    if isinstance(each, (np.ndarray, np.generic)) and each.dtype.kind in "fc":
                        kind_of(each.dtype)
            return traced(*arguments, **keywords)
        except _core.Untraceable:
            raise
        except NotImplementedError as lack:
            reason = f"it calls {name}" + (f" with {lack}" if str(lack) else "")
            reason += ", which has no rule for its derivative"
        except Exception as error:
            reason = f"it calls {name} in a way that is not traced: {error!s:.200}"
        # NumPy refuses to write to the read-only copy of a constant, except by a ufunc's `at`.
        if varying or (name.endswith(".at") and is_symbolic(arguments[0])):
            refuse(reason)
    return computed(original, arguments, keywords)


def selection(tracer: Value, places: Any, chosen: Any) -> Value:
    """What NumPy chose from the tracer's places: one element, a view or a copy."""
    if not isinstance(chosen, np.ndarray):
        element = tracer._element(int(chosen))
        return element if element._varies else numbers_of(element)
    if tracer._scalar and not chosen.flags.writeable:  # It is broadcast.
        return tracer._as(tracer._kind, False)._view(chosen)
    shared = np.may_share_memory(places, chosen) and not tracer._scalar
    return tracer._view(chosen) if shared else tracer._take(chosen)


def get_item(tracer: Value, key: Any) -> Value:
    if is_mask_for(key, tracer) and key._varies and key.shape and tracer.dtype in DTYPES.values():
        return Masked(lifted(tracer), key)
    key = known(key, PICKS)
    if not tracer._symbolic:
        return computed(lambda array: array[key], (tracer,), {})
    places = tracer._places
    return selection(tracer, places, places[key])


def address_of(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def make_symbolic(wrapper: Value) -> bool:
    """Turns every tracer that wraps this memory into a view of one storage.

    It fails if anything else holds the memory, since that would not see what is stored.
    """
    owner, unshared = wrapper._wrapped.base, np.empty(0)
    alive = (reference() for reference in _core.wrappers().get(id(owner), ()))
    sharers = [t for t in alive if t is not None and getattr(t._wrapped, "base", None) is owner]
    if (
        sys.getrefcount(owner) - sys.getrefcount(unshared) != len(sharers)
        or not (type(owner) is np.ndarray and owner.flags.owndata)
        or owner.dtype not in DTYPES.values()
        or any(each.dtype != owner.dtype for each in sharers)
    ):
        return False
    whole = lifted(owner.ravel("K"))
    step = np.int32().itemsize
    for each in sharers:
        array = each._wrapped
        if array.shape == whole.shape and array.flags.c_contiguous and array.flags.writeable:
            each._become(whole)
            continue
        first = (address_of(array) - address_of(owner)) // owner.itemsize * bool(array.size)
        strides = [stride // owner.itemsize * step for stride in array.strides]
        places = np.ndarray(array.shape, np.int32, whole._places, first * step, strides)
        places.flags.writeable = array.flags.writeable
        each._become(whole._view(places))
    return True


def is_one_mask(key: Any) -> bool:
    keys = key if type(key) is tuple else (key,)
    return len(keys) == 1 and np.asarray(keys[0]).dtype.kind == "b"


def assign(target: Any, key: Any, value: Any) -> None:
    """`target[key] = value`, for a key that holds no tracer."""
    value = operand(value)
    wraps = type(target) is Tracer and target._wrapped is not None
    if not (is_symbolic(target) or (wraps and is_symbolic(value) and make_symbolic(target))):
        if varies(value):
            array = "an array that exists outside the call" if wraps else "a plain array"
            refuse(f"it stores a parameter in {array}", Remedy.none if wraps else Remedy.mirror)
        known(target)[key] = known(value)
        return
    value = lifted(value, target.dtype)
    if value._shares_storage(target) and is_one_mask(key):
        refuse("it assigns under a mask from the same array, which NumPy overwrites as it reads")
    target._prepare_write()
    if key is ... and value.shape == target.shape:
        target._put(None, value)
        return
    places = np.asarray(target._places[key])
    may_repeat = places.ndim > 1 and places.size and not np.may_share_memory(places, target._places)
    if may_repeat and np.unique(places).size < places.size:
        refuse("it assigns to one element twice, in an order that NumPy leaves open")
    if (extra := value.ndim - places.ndim) > 0:
        value = reshaped(value, value.shape[extra:])
    target._put(places, value if value.size == 1 else spread(value, places.shape))


def assign_where(target: Any, mask: Any, value: Any) -> None:
    assign(target, ..., where(mask, lifted(value, target.dtype), target))


def store(target: Value, key: Any, value: Any) -> None:
    if is_mask_for(key, target) and isinstance(value, Masked):
        assign_where(target, key, value.under(key))
    elif is_mask_for(key, target) and not shape_of(operand(value)):
        assign_where(target, key, value)
    else:
        assign(target, known(key, PICKS), value)


def set_item(target: Value, key: Any, value: Any) -> None:
    dispatch("item assignment", np.ndarray.__setitem__, store, (target, key, value), {}, True)
