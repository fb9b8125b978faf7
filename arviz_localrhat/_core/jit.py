"""How kernels are compiled.

Two habits keep them fast. Hot loops index by unsigned integers, which need no wraparound. They
also avoid views and iterators of arrays, each of which costs two atomic reference counts.
"""

import contextlib
import functools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, is_jitted

Kernel = Callable[..., Any]


def kernel(function: Kernel, **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk if possible."""
    # Numba's cache watches a kernel's own file only, so the files of its callees go in its name.
    function.__qualname__ += f"_{_imported_kernels_checksum(function.__module__):x}"
    # Unless it is named, `fastmath` is inherited from the first caller. No kernel is passed as a
    # value, and building the wrapper for that would take a tenth of the time.
    options = {"fastmath": False, "no_cfunc_wrapper": True} | options
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Numba raises when no cache folder is writable; each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def summing_kernel(function: Kernel) -> Any:
    """Like `kernel`, but free to add floats in any order, so that sums are vectorised."""
    return kernel(function, fastmath={"reassoc", "contract"})


def brief_kernel(function: Kernel) -> Any:
    """Like `kernel`, for work so short that a call would cost as much."""
    return kernel(function, forceinline=True)


def inlined(function: Kernel) -> Any:
    """Compile into each calling kernel, where constant arguments simplify it."""
    return numba.njit(inline="always")(function)


def kernel_for(*argument_types: Any) -> Callable[[Kernel], Kernel]:
    """Like `kernel`, but compile once for users' arrays, whatever their layout and flags."""

    def decorate(function: Kernel) -> Kernel:
        @functools.cache
        def compiled() -> Kernel:
            dispatcher = kernel(function)
            dispatcher.compile(argument_types)
            dispatcher.disable_compile()
            return dispatcher

        return functools.wraps(function)(lambda *arguments: compiled()(*arguments))

    return decorate


@functools.cache
def _imported_kernels_checksum(module: str) -> int:
    kernels = filter(is_jitted, vars(sys.modules[module]).values())
    checksum = 0
    for other in sorted({imported.__module__ for imported in kernels} - {module}):
        source = Path(sys.modules[other].__file__ or "").read_bytes()
        checksum = zlib.crc32(source, checksum ^ _imported_kernels_checksum(other))
    return checksum


def _popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(*arguments)


def _prefetch(_context: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        for_reading, into_level_2, as_data = flag(0), flag(2), flag(1)
        target = builder.inttoptr(arguments[0], pointer)
        builder.call(function, [target, for_reading, into_level_2, as_data])

    return numba.void(address), generate


def _select(_context: Any, condition: Any, chosen: Any, _other: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return chosen(condition, chosen, chosen), generate


#: Inside kernels: ``chosen if condition else other``, without a branch to mispredict.
select: Any = intrinsic(_select)
#: Inside kernels: the number of set bits of an integer.
popcount: Any = intrinsic(_popcount)
#: Inside kernels: start loading the memory at an address. Any address is harmless.
prefetch: Any = intrinsic(_prefetch)
