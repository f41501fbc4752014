"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Inlined by numba itself, so that a kernel may be given functions and still be cached.
inline: Callable[[Any], Any] = numba.njit(inline="always")


# Kernels allocate nothing, so they do without numba's reference counting, which is slow.
OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Any) -> Any:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    try:
        return numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return numba.njit(**OPTIONS)(function)
