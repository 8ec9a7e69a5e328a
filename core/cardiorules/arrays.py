"""The array types that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
# Codes take the narrowest signed width that holds them, so widen before doing sums with them.
IntArray = NDArray[np.signedinteger[Any]]
