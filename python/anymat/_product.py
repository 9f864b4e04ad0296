"""Products of NumPy arrays of any size, which stay in host memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anymat._core import InvalidArgument, WrongType, _gemm

Array = NDArray[Any]

# In the order of the engine's GemmType.
_TYPES = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]
# An array that BLAS cannot use as it lies is converted in parts of at most this size.
_MOST_COPIED_BYTES = 256 << 20


def gemm(
    a: ArrayLike,
    b: ArrayLike,
    c: Array | None = None,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    *,
    device: str | Sequence[str] | None = None,
    cpu_share: float | None = None,
    tile: int | None = None,
    report: Callable[[dict[str, Any]], object] | None = None,
) -> Array:
    """Returns `alpha * a @ b + beta * c`, for arrays or memmaps of any size. A given `c` is updated in place.

    `device` is one name or a list of GPUs; by default every GPU is used where that is faster than the CPU.
    `cpu_share` fixes the CPU's part, and `tile` the edge of a tile. `report`, such as `print`, is told what
    ran where and why.
    """
    left, right = _operand("a", a), _operand("b", b)
    if left.shape[-1] != right.shape[0]:
        raise InvalidArgument(f"gemm: the inner sizes of {left.shape} and {right.shape} differ")
    alpha, beta = complex(alpha), complex(beta)
    shape = left.shape[:-1] + right.shape[1:]
    dtype = _working_type(np.result_type(left, right), bool(alpha.imag or beta.imag))
    if c is None:
        if beta != 0:
            raise InvalidArgument(f"gemm: beta is {beta:g}, but there is no c for it to scale")
        _check_exact(left, right)
        c = np.empty(shape, dtype)
    else:
        _check_result(c, shape, dtype)
        dtype = _working_type(np.result_type(dtype, c), False)
        left, right = (x.copy(order="K") if _overlap(x, c) else x for x in (left, right))

    out = np.asarray(c)
    if right.ndim == 1:
        right, out = right[:, None], out[..., None]
    if left.ndim == 1:
        left, out = left[None], out[None]
    names = [] if device is None else device if isinstance(device, list | tuple) else [device]
    product = _Product(dtype, alpha, [str(name) for name in names], cpu_share, tile or 0, report)
    product.add(left, right, out, beta)
    return c


def _operand(name: str, x: ArrayLike) -> Array:
    _check_unmasked(name, x)
    array = np.asarray(x)
    if array.dtype.kind not in "biufc":
        raise WrongType(
            f"gemm: {name} must be a dense array of numbers, not {type(x).__name__} of {array.dtype}"
        )
    if array.ndim not in (1, 2):
        raise InvalidArgument(f"gemm: {name} must be a matrix or a vector, but its shape is {array.shape}")
    return array


def _check_unmasked(name: str, x: object) -> None:
    if np.ma.is_masked(x):
        raise WrongType(f"gemm: {name} has masked values, which would count; pass {name}.filled(0)")


def _check_exact(a: Array, b: Array) -> None:
    """NumPy's product of integers is exact, so ours must be."""
    if a.dtype.kind in "fc" or b.dtype.kind in "fc":
        return
    first, second = (max(int(x.max(initial=0)), -int(x.min(initial=0))) for x in (a, b))
    if (reach := first * second * len(b)) >= 2**53:
        raise InvalidArgument(
            f"gemm: sums of these integers may reach {reach:.1e}, but float64 is exact only up to 2^53; "
            "to accept rounding, pass a float64 c, or convert a or b with astype(float)"
        )


def _working_type(dtype: np.dtype[Any], complex_scalars: bool) -> np.dtype[Any]:
    inexact = dtype if dtype.kind in "fc" else np.dtype(np.float64)
    working = np.result_type(inexact, np.complex64 if complex_scalars else np.float32)
    if working not in _TYPES:
        raise WrongType(f"gemm: {dtype} is not supported; convert it to float64 or complex128")
    return working


def _check_result(c: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(c, np.ndarray):
        raise WrongType(f"gemm: c is updated in place, so it must be a NumPy array, not {type(c).__name__}")
    _check_unmasked("c", c)
    if c.shape != shape:
        raise InvalidArgument(f"gemm: the product's shape is {shape}, but c's is {c.shape}")
    if not c.flags.writeable:
        raise InvalidArgument("gemm: c is read-only; pass a copy, or open its file with mode 'r+'")
    if c.dtype.kind not in "fc" or not np.can_cast(dtype, c.dtype, "same_kind"):
        raise WrongType(f"gemm: a {dtype} result cannot go into c, which is {c.dtype}; convert c with astype")


def _overlap(x: Array, c: Array) -> bool:
    first, second = _mapping_of(x), _mapping_of(c)
    if first is not None and second is not None and first is not second and _same_bytes(first, second):
        return True
    effort: Any = 10_000  # The stubs of some NumPy releases allow only 0 and -1.
    try:
        return np.shares_memory(x, c, max_work=effort)
    except RuntimeError:  # too hard to tell
        return True


def _mapping_of(x: object) -> np.memmap[Any, Any] | None:
    """The memmap that was opened, if `x` is a view of one."""
    while isinstance(x, np.ndarray) and isinstance(x.base, np.ndarray):
        x = x.base
    return x if isinstance(x, np.memmap) else None


def _same_bytes(x: np.memmap[Any, Any], y: np.memmap[Any, Any]) -> bool:
    """A file that is opened twice has two addresses."""
    if x.filename is None or y.filename is None:
        return False
    try:
        same_file = Path(x.filename).samefile(y.filename)
    except OSError:
        same_file = x.filename == y.filename
    return same_file and x.offset < y.offset + y.nbytes and y.offset < x.offset + x.nbytes


def _stored(x: Array, dtype: np.dtype[Any]) -> tuple[int, int, bool] | None:
    """Its address, its leading dimension and whether it lies column by column; None if BLAS cannot use it."""
    if x.dtype != dtype or not x.flags.aligned:
        return None
    size = dtype.itemsize
    for transposed, view in ((False, x), (True, x.T)):
        (lines, length), (pitch, step) = view.shape, view.strides
        if lines == 1 or x.size == 0:
            pitch = length * size
        if (length == 1 or x.size == 0 or step == size) and pitch >= length * size and pitch % size == 0:
            return x.ctypes.data, pitch // size, transposed
    return None


@dataclass(frozen=True)
class _Product:
    dtype: np.dtype[Any]
    alpha: complex
    devices: list[str]
    cpu_share: float | None
    tile: int
    report: Callable[[dict[str, Any]], object] | None

    def add(self, a: Array, b: Array, c: Array, beta: complex) -> None:
        """c = alpha * a @ b + beta * c."""
        stored_a, stored_b, stored_c = (_stored(x, self.dtype) for x in (a, b, c))
        if stored_c is None:
            self._add_to_copy(a, b, c, beta)
        elif stored_c[2]:
            self.add(b.T, a.T, c.T, beta)
        elif stored_a is None:
            self._add_converting(a, b, c, beta, left=True)
        elif stored_b is None:
            self._add_converting(a, b, c, beta, left=False)
        else:
            (m, n), k = c.shape, len(b)
            operands = self.alpha, stored_a, stored_b, beta, stored_c
            outcome = _gemm(
                _TYPES.index(self.dtype), m, n, k, *operands, self.devices, self.cpu_share, self.tile
            )
            if self.report is not None:
                self.report(outcome)

    def _add_to_copy(self, a: Array, b: Array, c: Array, beta: complex) -> None:
        if self._is_large(c):
            self._add_halves(a, b, c, beta, "m" if len(c) >= c.shape[1] else "n")
            return
        copy = np.empty_like(c, self.dtype) if beta == 0 else c.astype(self.dtype)
        self.add(a, b, copy, beta)
        c[...] = copy

    def _add_converting(self, a: Array, b: Array, c: Array, beta: complex, left: bool) -> None:
        x = a if left else b
        if self._is_large(x):
            sizes = "mk" if left else "kn"
            self._add_halves(a, b, c, beta, sizes[len(x) < x.shape[1]])
        elif left:
            self.add(a.astype(self.dtype), b, c, beta)
        else:
            self.add(a, b.astype(self.dtype), c, beta)

    def _is_large(self, x: Array) -> bool:
        return x.size * self.dtype.itemsize > _MOST_COPIED_BYTES

    def _add_halves(self, a: Array, b: Array, c: Array, beta: complex, size: str) -> None:
        middle = {"m": len(a), "n": b.shape[1], "k": len(b)}[size] // 2
        for half in (slice(middle), slice(middle, None)):
            m, n, k = (half if name == size else slice(None) for name in "mnk")
            self.add(a[m, k], b[k, n], c[m, n], 1 if k.start else beta)
