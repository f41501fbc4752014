"""How the simulators are compiled."""

import contextlib
from typing import Any

import numba

# No kernel allocates, so none needs reference counts. Without the GIL, plain threads run them.
_compile = {"nogil": True, "error_model": "numpy", "_nrt": False}

helper: Any = numba.njit(**_compile, forceinline=True, no_cpython_wrapper=True)
"""For a function that only kernels call."""


def kernel(**options: Any) -> Any:
    """For a function that Python calls. It is kept on disk if any cache folder is writable."""

    def decorate(function: Any) -> Any:
        compiled = numba.njit(**_compile, **options)(function)
        with contextlib.suppress(RuntimeError):
            compiled.enable_caching()
        return compiled

    return decorate
