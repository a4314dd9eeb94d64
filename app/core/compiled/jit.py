"""The decorators that compile every loop with numba: cached, and without the interpreter's lock."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from app.core.compiled.cache import enable_caching

F = TypeVar("F", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        enable_caching(dispatcher)
        return cast(F, dispatcher)

    return decorate


def njit_fastmath(function: F) -> F:
    """Compile a loop over finite numbers. Sums may be reordered, which lets them use vector registers."""
    return _compiler(fastmath=True)(function)


def njit_no_alloc(function: F) -> F:
    """Compile like `njit_fastmath` a small step that allocates nothing, without counting references to slices."""
    return _compiler(fastmath=True, _nrt=False)(function)


def compiled(function: F) -> F:
    """Compile code that meets NaN or infinity, which `njit_fastmath` assumes away."""
    return _compiler()(function)


def compiled_no_alloc(function: F) -> F:
    """Compile like `compiled` a step that allocates nothing, to be inlined and count no references to slices."""
    return _compiler(_nrt=False, forceinline=True)(function)
