"""How every hot loop is compiled: cached on disk, free of the GIL, and without checks on division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn", "nnan", "ninf"}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call."""
    return cast(
        Function, numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    )
