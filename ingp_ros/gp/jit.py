"""The one way in which this package compiles a function."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """A folder per version of the sources: numba misses edits to a callee in another file."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"jit import" in source or b"numba" in source:
            digest.update(source)
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = numba.config.CACHE_DIR or user_cache
    return os.path.join(root, "ingp_ros", digest.hexdigest()[:16])


_CACHE_FOLDER = _cache_folder()


def _compile(function: Function, **options: bool) -> Any:
    # Without numba's runtime there is no reference counting, which halves compile time.
    # The price: compiled code cannot allocate, so callers pass in the arrays to fill.
    njit = numba.njit(nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)
    compiled = njit(function)
    # Or numba would compile the function again for each constant that a caller passes.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: typed([*map(numba.types.unliteral, args)], kws)
    return compiled


def jit(function: Function) -> Function:
    """Compile at first use, cache on disk, and release the GIL while running."""
    compiled = _compile(function)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # Nowhere to write: compile at every start.
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls. An entry from Python is slow to compile."""
    return cast(Function, _compile(function, no_cpython_wrapper=True))


def helper(function: Function) -> Function:
    """As `inner`, for a small function, which is inlined."""
    return cast(Function, _compile(function, no_cpython_wrapper=True, forceinline=True))
