"""The numba kernel that counts itemsets in row bitsets."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.jit import compile_cached


def _build_popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


# Compiled code calls an intrinsic without its first argument, the typing context.
popcount = cast(Callable[[Any], Any], intrinsic(_build_popcount))


@compile_cached(allocates=True)
def count_itemsets(
    bits: NDArray[np.uint64],
    block_class: IntArray,
    weights: FloatArray,
    itemsets: IntArray,
    totals: FloatArray,
    stop_flag: NDArray[np.uint8],
) -> None:
    """Add to `totals[itemset, class]` the weight of the rows that match each of `itemsets`.

    Each block of `bits[block, item, word]` holds rows of one class, and stays in the CPU cache
    while all itemsets are counted. `weights[block, bit]` is empty for unweighted rows. Adjacent
    itemsets with a common prefix reuse its intersection.
    """
    size, word_count = itemsets.shape[1], bits.shape[2]
    prefix_bits = np.empty((size, word_count), np.uint64)
    for word in range(word_count):
        prefix_bits[0, word] = ~np.uint64(0)
    for block in range(bits.shape[0]):
        if stop_flag[0]:
            return
        for index in range(itemsets.shape[0]):
            prefix_length = 0
            while (
                index
                and prefix_length < size - 1
                and itemsets[index, prefix_length] == itemsets[index - 1, prefix_length]
            ):
                prefix_length += 1
            for depth in range(prefix_length, size - 1):
                item = itemsets[index, depth]
                for word in range(word_count):
                    prefix_bits[depth + 1, word] = (
                        prefix_bits[depth, word] & bits[block, item, word]
                    )
            item = itemsets[index, size - 1]
            if weights.shape[0] == 0:
                row_count = 0
                for word in range(word_count):
                    row_count += popcount(prefix_bits[size - 1, word] & bits[block, item, word])
                totals[index, block_class[block]] += row_count
                continue
            weight = 0.0
            for word in range(word_count):
                remaining = prefix_bits[size - 1, word] & bits[block, item, word]
                while remaining:
                    decremented = remaining - np.uint64(1)
                    weight += weights[block, 64 * word + popcount(decremented & ~remaining)]
                    remaining &= decremented
            totals[index, block_class[block]] += weight
