"""How every hot loop is compiled: cached on disk, free of the GIL, and without checks on division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call."""
    return cast(Function, numba.njit(**_OPTIONS, no_cfunc_wrapper=True)(function))


def kernel_for(*argument_types: Any) -> Callable[[Function], Function]:
    """Compile a function now and only once, for these numba types. Arguments are converted to them."""
    return cast(Callable[[Function], Function], numba.njit(argument_types, **_OPTIONS, no_cfunc_wrapper=True))
