"""Compilation of numba kernels, with a disk cache that cannot go stale or stop the program.

Numba's own cache notices a change only to the kernel's file, and raises if a cache file is
damaged or cannot be written. Importing this module imports numba.
"""

# mypy: allow-untyped-calls
from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps

from cardiorules._kernel_compiler import KernelCompiler
from cardiorules.precompilation import wait_for_kernel

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}
_CONSTANT_TYPES = (bool, int, float, str, bytes, np.generic, np.dtype)


def compile_cached(
    signature: Any = None, *, allocates: bool = False, **options: Any
) -> Callable[[Function], Function]:
    """Return a decorator like `numba.njit(signature, cache=True, nogil=True, **options)`.

    Unless the kernel `allocates` arrays, reference counting is disabled, so it compiles sooner.
    """

    def compile_function(function: Function) -> Function:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        dispatcher: Any = numba.njit(**{**_OPTIONS, "_nrt": allocates, **options})(function)
        # Numba raises RuntimeError if no cache directory is writable.
        with suppress(RuntimeError):
            dispatcher._cache = _KernelCache(function, allocates)
        if signature is not None:
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return compile_function


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        super().__init__(function)
        self._allocates = allocates
        stamp = compute_module_digest(function.__module__)
        self._cache_file = _VerifiedCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # The base class first imports all of the compiler, and SciPy, which machine code does not
        # need. That takes longer than a small study.
        if self._allocates:
            rtsys.initialize(target_context)
        with suppress(OSError):
            compiled = self._load_overload(signature, target_context)
            if compiled is None and wait_for_kernel(self._py_func.__name__):
                compiled = self._load_overload(signature, target_context)
            return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _VerifiedCacheFile(IndexDataCacheFile):
    """Treats an entry that is unreadable, or whose checksum is wrong, as absent."""

    def save(self, key: Any, data: Any) -> None:
        payload = dumps(data)
        super().save(key, (self._compute_checksum(key, payload), payload))

    def load(self, key: Any) -> Any:
        # Unpickling damaged bytes can raise any exception.
        with suppress(Exception):
            checksum, payload = super().load(key)
            if checksum == self._compute_checksum(key, payload):
                return pickle.loads(payload)
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _compute_checksum(self, key: Any, payload: bytes) -> bytes:
        # Two processes can give one file name to different signatures, so the key counts too.
        return hashlib.sha256(self._source_stamp + str(key).encode() + payload).digest()


@cache
def compute_module_digest(module_name: str) -> bytes:
    """Hash the module's source, and the constants and code that it imports from its package."""
    module = sys.modules[module_name]
    package_name = module_name.partition(".")[0]
    digest = hashlib.sha256(_read_source(module))
    for name, value in list(vars(module).items()):
        if not name.startswith("__"):
            for part in _iter_dependency_bytes(value, package_name):
                digest.update(part)
    return digest.digest()


def _iter_dependency_bytes(value: Any, package_name: str) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        yield from (str(value.dtype).encode(), value.tobytes())
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_dependency_bytes(item, package_name)
    elif isinstance(value, _CONSTANT_TYPES):
        yield repr(value).encode()
    else:
        is_module = isinstance(value, ModuleType)
        source_name = value.__name__ if is_module else getattr(value, "__module__", None)
        if str(source_name).partition(".")[0] == package_name:
            yield _read_source(sys.modules[str(source_name)])


def _read_source(module: ModuleType) -> bytes:
    return Path(module.__file__).read_bytes() if module.__file__ else b""
