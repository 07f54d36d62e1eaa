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


def _compile(function: Function, **options: bool) -> Function:
    # Without numba's runtime there is no reference counting, which halves compile time.
    # The price: compiled code cannot allocate, so callers pass in the arrays to fill.
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False, **options)(function)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # Nowhere to write: compile at every start.
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def jit(function: Function) -> Function:
    """Compile at first use, cache on disk, and release the GIL while running."""
    return _compile(function, no_cfunc_wrapper=True)


def helper(function: Function) -> Function:
    """Compile a small function that only compiled code calls; it is inlined there."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", _nrt=False, **options)(function))
