"""The decorator for the small steps of a loop that meets NaN."""

from app.core.compiled.jit import F, _compiler


def compiled_no_alloc(function: F) -> F:
    """Compile like `compiled` a step that allocates nothing, to be inlined where it is called."""
    return _compiler(_nrt=False, forceinline=True)(function)
