"""How kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

import fhat

Function = TypeVar("Function", bound=Callable[..., Any])

_REORDERED = {"reassoc", "contract", "nsz"}

# Numba's cache watches only a kernel's own file, and stale code can crash. So each cached name
# carries a mark of the release, and of the files that are compiled into other files' kernels.
_SHARED = [Path(__file__).parent / name for name in ("jit.py", "lanes.py", "trees/primitives.py")]
_MARK = zlib.crc32(b"".join([fhat.__version__.encode(), *map(Path.read_bytes, _SHARED)]))


def _compiler(**options: Any) -> Callable[[Function], Function]:
    options |= {"nogil": True, "error_model": "numpy"}

    def compile_lazily(function: Function) -> Function:
        function.__qualname__ += f"_{_MARK:x}"
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # No folder is writable, so each process compiles for itself.
            return cast(Function, numba.njit(**options)(function))

    return compile_lazily


kernel = _compiler()
# Lets the compiler reorder sums to use vector instructions; NaN and infinity keep their meaning.
vector_kernel = _compiler(fastmath=_REORDERED)
# For a small helper in a hot loop: a call would count references to each array passed.
inline_kernel = _compiler(inline="always")
# For a kernel that allocates nothing. It counts no references, so it compiles and calls faster.
bare_kernel = _compiler(_nrt=False)
bare_vector_kernel = _compiler(_nrt=False, fastmath=_REORDERED)
# A step of a bare kernel. It is merged into its caller, and cannot be called from Python.
bare_helper = _compiler(
    _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
