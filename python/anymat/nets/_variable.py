"""Matrices on the tape."""

import contextlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from anymat import _core
from anymat._core import InvalidArgument, Matrix, OutOfRange, WrongType, _Variable


def to_matrix(values: Any, dtype: DTypeLike | None = None, device: str | None = None) -> Matrix:
    """As a row-major matrix, in which all dimensions but the last count as rows."""
    if isinstance(values, Variable):
        values = values.value
    elif hasattr(values, "detach"):
        values = values.detach().float() if "bfloat16" in str(values.dtype) else values.detach()
    if not hasattr(values, "shape"):
        values = np.asarray(values)
    shape = tuple(values.shape) or (1,)
    matrix: Matrix = _core.asarray(values.reshape((math.prod(shape[:-1]), shape[-1])), dtype, device=device)
    return matrix


def to_ids(values: Any) -> Matrix:
    """Integers, on the CPU."""
    ids: Matrix = _core.asarray(values, device="cpu")
    if ids.size > 0 and ids.dtype.kind != "i":
        raise WrongType(f"ids, classes and tags must be integers, not {ids.dtype}")
    return ids


class Variable:
    """Floats that remember how they were computed. With `requires_grad` they are weights of their own."""

    __slots__ = ("_inner", "shape")
    # NumPy leaves `array * variable` to the variable.
    __array_ufunc__ = None
    _inner: _Variable
    shape: tuple[int, ...]

    def __init__(
        self,
        values: Any,
        requires_grad: bool = False,
        *,
        dtype: DTypeLike | None = None,
        device: str | None = None,
    ) -> None:
        matrix = to_matrix(values, dtype, device)
        if matrix.dtype.kind != "f":
            matrix = matrix.astype(np.float32)
        self.shape = tuple(np.shape(values))
        self._inner = _Variable.of(
            matrix.copy() if requires_grad else matrix, requires_grad, len(self.shape) > 1
        )

    @staticmethod
    def _of(inner: _Variable, shape: tuple[int, ...] | None = None) -> "Variable":
        made = Variable.__new__(Variable)
        made._inner, made.shape = inner, inner.shape if shape is None else shape
        return made

    def _with(self, inner: _Variable) -> "Variable":
        return Variable._of(inner, self.shape if inner.shape == self._inner.shape else None)

    def _suited(self, other: Any) -> "Variable":
        """`other` as a variable. A constant is given this one's type and device."""
        if isinstance(other, Variable) and (other._inner.is_like(self._inner) or other.requires_grad):
            return other
        return Variable(other, dtype=self.dtype, device=self.device)

    @property
    def value(self) -> Matrix:
        """The values as a matrix, which shares them. All dimensions but the last count as rows."""
        return self._inner.value()

    @property
    def dtype(self) -> np.dtype[Any]:
        """float32 or float64."""
        dtype: np.dtype[Any] = self._inner.stored().dtype
        return dtype

    @property
    def device(self) -> str:
        """Where it is: "cpu" or "cuda:N"."""
        return self._inner.stored().device

    @property
    def requires_grad(self) -> bool:
        """Whether it is weights, or was computed from any."""
        return self._inner.needs_gradient

    @property
    def grad(self) -> NDArray[Any] | None:
        """A copy of the gradient that these weights have gathered since the last step."""
        gradient = self._inner.gradient()
        return None if gradient is None else np.array(gradient).reshape(self.shape)

    def numpy(self) -> NDArray[Any]:
        """A copy of the values."""
        return np.array(self.value).reshape(self.shape)

    def item(self) -> float:
        """The only element, as a number."""
        return float(self.value.item())

    def detach(self) -> "Variable":
        """The same values as a constant, such as a state for the next batch."""
        return self._with(_Variable.of(self.value, False, False))

    def backward(self) -> None:
        """Adds the gradient of this number to all weights that it came from."""
        self._inner.backward()

    def sum(self, axis: int | None = None) -> "Variable":
        """Over an axis, the result keeps two dimensions."""
        return Variable._of(self._inner.sum(self._axis(axis)), () if axis is None else None)

    def mean(self, axis: int | None = None) -> "Variable":
        """Over an axis, the result keeps two dimensions."""
        return Variable._of(self._inner.mean(self._axis(axis)), () if axis is None else None)

    def _axis(self, axis: int | None) -> int | None:
        if axis is None:
            return None
        if axis in (-1, len(self.shape) - 1):
            return 1
        if len(self.shape) != 2 or axis not in (0, -2):
            raise InvalidArgument(f"a variable of shape {self.shape} cannot work along axis {axis}")
        return 0

    @property
    def T(self) -> "Variable":  # noqa: N802
        """The transpose."""
        if len(self.shape) > 2:
            raise InvalidArgument(f"a variable of shape {self.shape} has no transpose; index it first")
        return Variable._of(self._inner.transpose())

    def __getitem__(self, key: int | slice | tuple[slice, slice]) -> "Variable":
        """One index along the first dimension, or ranges of rows and columns."""
        if not isinstance(key, slice | tuple):
            if not -len(self) <= (index := operator.index(key)) < len(self):
                raise OutOfRange(f"index {index} is out of range for shape {self.shape}")
            index %= len(self)
            axis, step = (1, 1) if len(self.shape) == 1 else (0, math.prod(self.shape[1:-1]))
            return Variable._of(self._inner.slice(axis, index * step, (index + 1) * step), self.shape[1:])
        ranges = key if isinstance(key, tuple) else (key,)
        is_plain = all(isinstance(part, slice) and part.step in (None, 1) for part in ranges)
        if len(self.shape) != 2 or len(ranges) > 2 or not is_plain:
            raise InvalidArgument(f"a variable takes one index, or ranges of rows and columns, not {key}")
        inner = self._inner
        for axis, part in enumerate(ranges):
            begin, end, _ = part.indices(self.shape[axis])
            inner = inner.slice(axis, begin, max(begin, end))
        return Variable._of(inner)

    def _combine(
        self, how: Callable[[_Variable, _Variable], _Variable], other: Any, swap: bool = False
    ) -> Any:
        if hasattr(other, "offsets"):
            return NotImplemented
        second = self._suited(other)
        first = self if self.requires_grad else second._suited(self)
        left, right = (second, first) if swap else (first, second)
        inner = how(left._inner, right._inner)
        if max(len(left.shape), len(right.shape)) <= 2:
            return (first if len(first.shape) >= len(second.shape) else second)._with(inner)
        # The engine sees all dimensions but the last as rows, which is NumPy's result only in some cases.
        leading = left.shape[:-1]
        if how is not _Variable.matmul:
            leading = np.broadcast_shapes(leading, right.shape[:-1])
        if math.prod(leading) != inner.shape[0] or (how is _Variable.matmul and len(right.shape) > 2):
            raise InvalidArgument(
                f"variables of shapes {left.shape} and {right.shape} cannot be combined; index them first"
            )
        return Variable._of(inner, (*leading, inner.shape[1]))

    def __add__(self, other: Any) -> Any:
        return self._combine(_Variable.add, other)

    def __sub__(self, other: Any) -> Any:
        return self._combine(_Variable.subtract, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine(_Variable.subtract, other, swap=True)

    def __mul__(self, other: Any) -> Any:
        return self._combine(_Variable.multiply, other)

    def __truediv__(self, other: Any) -> Any:
        return self._combine(_Variable.divide, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._combine(_Variable.divide, other, swap=True)

    def __matmul__(self, other: Any) -> Any:
        return self._combine(_Variable.matmul, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._combine(_Variable.matmul, other, swap=True)

    def __neg__(self) -> Any:
        return self * -1

    __radd__, __rmul__, __float__ = __add__, __mul__, item

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single number has no length")
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """Weights stay weights, without their gradient; all else becomes a constant."""
        return restore, (self.value, self.shape, self._inner.is_weights)

    def __copy__(self) -> "Variable":
        return Variable._of(self._inner, self.shape)

    def __repr__(self) -> str:
        return f"Variable({self.numpy()}, requires_grad={self.requires_grad}, device='{self.device}')"


def joined(parts: Sequence[Any], axis: int) -> Variable:
    """Constants are given the type and device of the first part that is none."""
    rows = [part if isinstance(part, Variable) else Variable(part) for part in parts]
    model = next((part for part in rows if part.requires_grad), rows[0])
    along = model._axis(axis) or 0
    inner = _Variable.concatenate([model._suited(part)._inner for part in rows], along)
    is_flat = along == 0 or len(model.shape) == 2
    return Variable._of(inner, None if is_flat else (*model.shape[:-1], inner.shape[1]))


def restore(values: Matrix, shape: tuple[int, ...], is_weights: bool) -> Variable:
    """A pickled variable is a call of this, so it keeps its name and its module."""
    return Variable._of(_Variable.of(values, is_weights, len(shape) > 1), shape)


@contextlib.contextmanager
def no_grad() -> Iterator[None]:
    """Within it, this thread keeps nothing for a backward pass. Dropout is a separate matter: see eval()."""
    before = _core._set_recording(False)
    try:
        yield
    finally:
        _core._set_recording(before)


def manual_seed(seed: int) -> None:
    """Seeds the first weights of new layers, and dropout. The seed starts as 0."""
    _core._seed_networks(operator.index(seed) % 2**64, 0)
