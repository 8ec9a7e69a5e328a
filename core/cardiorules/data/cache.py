"""Memoization for the lifetime of an immutable column or dataset."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

KeyT = TypeVar("KeyT")
ValueT = TypeVar("ValueT")


def cache_weakly(function: Callable[[KeyT], ValueT]) -> Callable[[KeyT], ValueT]:
    """Cache `function` with weak keys. A result that references its key is never freed."""
    cache: WeakKeyDictionary[KeyT, ValueT] = WeakKeyDictionary()

    @wraps(function)
    def get_cached(key: KeyT) -> ValueT:
        if key not in cache:
            cache[key] = function(key)
        return cache[key]

    return get_cached
