"""Passing many arrays to kernels as one pointer. Importing this module imports numba.

Numba passes a tuple of arrays by value, as seven arguments for each array. For the builder's
workspace that doubles the compile time, and converting it takes longer than growing a small tree.
"""

# mypy: allow-untyped-calls, allow-untyped-decorators
from __future__ import annotations

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from cardiorules.jit import compute_module_digest

_MAX_DIMENSIONS = 2
_WORD = ir.IntType(64)


class ArrayTable:
    """The address and shape of each array of a named tuple, which a kernel reads by field name.

    The arrays must be C-contiguous and writable, with at most two dimensions.
    """

    def __init__(self, arrays: Any) -> None:
        self._arrays = arrays
        self._table = np.array(
            [(array.ctypes.data, array.shape[0], array.shape[-1]) for array in arrays], np.uint64
        )
        if not all(array.flags.c_contiguous and array.ndim <= _MAX_DIMENSIONS for array in arrays):
            raise ValueError("arrays must be C-contiguous, with at most two dimensions")
        self.address = self._table.ctypes.data
        self._numba_type_ = _get_table_type(
            arrays._fields, tuple((array.dtype, array.ndim) for array in arrays)
        )


class _ArrayTableType(numba.types.Type):
    def __init__(self, fields: dict[str, numba.types.Array]) -> None:
        self.fields = fields
        # The name is part of a kernel's cache key, so a change to the layout invalidates it.
        super().__init__(f"ArrayTable({compute_module_digest(__name__).hex()}, {fields})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "ArrayTable", tuple(self.fields.values())


@cache
def _get_table_type(
    names: tuple[str, ...], layouts: tuple[tuple[np.dtype[Any], int], ...]
) -> _ArrayTableType:
    array_types = [numba.types.Array(numba.from_dtype(dtype), ndim, "C") for dtype, ndim in layouts]
    return _ArrayTableType(dict(zip(names, array_types, strict=True)))


@register_model(_ArrayTableType)
class _ArrayTableModel(models.PrimitiveModel):
    def __init__(self, manager: Any, table_type: _ArrayTableType) -> None:
        super().__init__(manager, table_type, _WORD.as_pointer())


@infer_getattr
class _ArrayTableAttributes(AttributeTemplate):
    key = _ArrayTableType

    def generic_resolve(self, table_type: _ArrayTableType, name: str) -> Any:  # type: ignore[override]
        return table_type.fields.get(name)


@lower_getattr_generic(_ArrayTableType)
def _load_array(
    context: Any, builder: Any, table_type: _ArrayTableType, table: Any, name: str
) -> Any:
    from numba.np.arrayobj import populate_array

    array_type, start = table_type.fields[name], 3 * list(table_type.fields).index(name)
    array = context.make_array(array_type)(context, builder)
    address, *shape = (
        builder.load(builder.gep(table, [_WORD(start + offset)]))
        for offset in range(1 + array_type.ndim)
    )
    # No store changes the table, so LLVM may keep these values in registers.
    for word in (address, *shape):
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    item_size = _WORD(context.get_abi_sizeof(context.get_data_type(array_type.dtype)))
    strides = [*(builder.mul(item_size, length) for length in shape[1:]), item_size]
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, shape, strides, item_size, meminfo=None)
    return array._getvalue()


@unbox(_ArrayTableType)
def _unbox_table(table_type: _ArrayTableType, table: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(table, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(unboxer.builder.bitcast(pointer, _WORD.as_pointer()))
