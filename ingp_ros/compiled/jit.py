"""The one way in which this package compiles a function."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.int64]


_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (ingp_ros[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source(module: str) -> bytes:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@cache
def _with_imports(module: str) -> frozenset[str]:
    """A module of this package, and all of them that it imports, however indirectly."""
    found = {module}
    for package, names in _IMPORT.findall(_source(module)):
        for name in [package, *(package + b"." + each for each in re.findall(rb"\w+", names))]:
            found |= _with_imports(name.decode())
    return frozenset(found)


@cache
def _cache_folder(module: str) -> str:
    """One per version of what a module can call: numba misses edits to a callee's file."""
    digest = hashlib.sha256(b"".join(map(_source, sorted(_with_imports(module)))))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(numba.config.CACHE_DIR or user_cache, "ingp_ros", digest.hexdigest()[:16])


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    # Without numba's runtime there is no reference counting, which halves compile time.
    # The price: compiled code cannot allocate, so callers pass in the arrays to fill.
    njit = numba.njit(nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)
    compiled = njit(function)
    # Or numba would compile the function again for each constant that a caller passes.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: typed([*map(numba.types.unliteral, args)], kws)
    return compiled


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile at first use, cache on disk, and release the GIL while running."""
    compiled = _compile(function)
    folder = _cache_folder(function.__module__)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # Nowhere to write: compile at every start.
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls. An entry from Python is slow to compile."""
    return cast(Function, _compile(function, no_cpython_wrapper=True))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """As `inner`, for a small function, which is inlined."""
    return cast(Function, _compile(function, no_cpython_wrapper=True, forceinline=True))
