"""Numba compilation options for the tree kernels. Importing this module imports numba.

The kernels do not allocate: callers pass every buffer. Reference counting can therefore be
disabled, which halves compile time and speeds up calls between kernels.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.experimental.function_type import FunctionModel
from numba.extending import NativeValue, intrinsic, register_model, unbox

from cardiorules._kernel_compiler import KernelCompiler
from cardiorules.jit import Function, compile_cached

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "pipeline_class": KernelCompiler}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

to_int64 = cast(Callable[[Any], int], np.int64)
"""Cast to int64, so that a helper is not compiled once per integer width."""
count_trailing_zeros = cast(Callable[[int], int], trailing_zeros)


def compile_kernel(function: Function) -> Function:
    """Compile `function` to be called from Python."""
    return compile_cached(**_OPTIONS)(function)


def compile_inline(function: Function) -> Function:
    """Compile `function` to be inlined into kernels of the same module."""
    return cast(Function, numba.njit(forceinline=True, **_NO_WRAPPERS, **_OPTIONS)(function))


class _CallbackType(numba.types.FunctionType):
    """Numba's first-class function type, with a faster conversion from Python.

    Numba's own unboxing unpickles the signature and looks up the symbol on every kernel call,
    which takes longer than growing a small tree.
    """


register_model(_CallbackType)(FunctionModel)


class _Callback:
    """A function compiled for one signature. It owns the machine code at `address`."""

    def __init__(self, function: Callable[..., float], signature: Any) -> None:
        dispatcher: Any = compile_cached(signature, nogil=False, **_NO_WRAPPERS, **_OPTIONS)(
            function
        )
        self._compiled = dispatcher.overloads[signature.args]
        self._numba_type_ = _CallbackType(signature)
        symbol = self._compiled.fndesc.llvm_func_name
        self.address = self._compiled.library.get_pointer_to_function(symbol)


def _unbox_callback(callback_type: Any, callback: Any, unboxer: Any) -> Any:
    struct = cgutils.create_struct_proxy(callback_type)(unboxer.context, unboxer.builder)
    address = unboxer.pyapi.object_getattr_string(callback, "address")
    struct.jit_addr = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(struct._getvalue())


unbox(_CallbackType)(_unbox_callback)


def compile_callback(function: Function, *argument_types: Any) -> Function:
    """Compile `function`, which returns a float, to be passed as an argument to kernels.

    Numba checks each call against `argument_types` and propagates exceptions to the Python caller.
    The kernel does not inline the callback, so the two may be in different files without the disk
    cache going stale, and only the callbacks in use are compiled. Python cannot call the result.
    """
    return cast(Function, _Callback(function, numba.float64(*argument_types)))


def _define_prefetch(typing_context: Any, array: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = context.make_array(array)(context, builder, arguments[0]).data
        options = [ir.IntType(32)(value) for value in (0, 3, 1)]  # read, high locality, data
        function_type = ir.FunctionType(
            ir.VoidType(), [pointer.type, *(option.type for option in options)]
        )
        llvm_prefetch = builder.module.declare_intrinsic("llvm.prefetch", fnty=function_type)
        builder.call(llvm_prefetch, [pointer, *options])

    return numba.void(array), generate_code


prefetch = cast(Callable[[Any], None], intrinsic(_define_prefetch))
"""Prefetch an array's first cache line. A deep node's rows are scattered in memory."""
PREFETCH_DISTANCE = 12
"""How many rows ahead to prefetch."""
