"""Run as a script on one OpenBLAS library. Prints why it should not be used unasked, or nothing."""

import ctypes
import sys

_OPENMP = 2
_ROW_MAJOR, _NO_TRANSPOSE = 101, 111
# Kernels with fused multiply-add. An OpenBLAS older than the processor falls back to slower ones.
_QUICK_KERNELS = ("haswell", "zen", "skylakex", "cooperlake", "sapphirerapids")


def objection(path: str) -> str:
    library = ctypes.CDLL(path)
    library.openblas_get_corename.restype = ctypes.c_char_p
    kernel = library.openblas_get_corename().decode()
    if library.openblas_get_parallel() != _OPENMP:
        return "is not the OpenMP build, whose threads the runtime can steer"
    if kernel.lower() not in _QUICK_KERNELS:
        return f"would use its slow {kernel} kernels on this processor"
    return "" if _multiplies_correctly(library) else "computes wrong products on this processor"


def _multiplies_correctly(library: ctypes.CDLL, size: int = 150) -> bool:
    """Whether A times A is exact for A[i][k] = i + k, which has a closed form."""
    cells = [(i, k) for i in range(size) for k in range(size)]
    a = (ctypes.c_double * len(cells))(*(i + k for i, k in cells))
    product = (ctypes.c_double * len(cells))()
    one, zero = ctypes.c_double(1), ctypes.c_double(0)
    shape = (_ROW_MAJOR, _NO_TRANSPOSE, _NO_TRANSPOSE, size, size, size)
    library.cblas_dgemm(*shape, one, a, size, a, size, zero, product, size)
    linear, square = sum(range(size)), sum(k * k for k in range(size))
    return list(product) == [size * i * j + (i + j) * linear + square for i, j in cells]


if __name__ == "__main__":
    print(objection(sys.argv[1]))
