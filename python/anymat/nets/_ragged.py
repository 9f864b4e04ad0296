"""Batches of sequences without padding."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from anymat._core import InvalidArgument, WrongType, _Pooling, _Sequences
from anymat.nets._variable import Variable, joined, to_ids


def id_array(values: Any) -> NDArray[Any]:
    return values if type(values) is np.ndarray and values.dtype == np.int64 else np.asarray(to_ids(values))


class Ragged:
    """A row of `values` for each token. Sequence i has rows offsets[i] to offsets[i + 1] - 1.

    Floats become a Variable. Integers, such as ids and tags, stay a NumPy array.
    """

    __slots__ = ("_sequences", "offsets", "values")
    __array_ufunc__ = None
    values: Any

    def __init__(
        self, values: Any, offsets: ArrayLike, *, dtype: DTypeLike | None = None, device: str | None = None
    ) -> None:
        self.offsets: NDArray[np.int64] = np.array(id_array(offsets), np.int64).ravel()
        self.offsets.flags.writeable = False
        self._sequences = _Sequences(self.offsets.tolist())
        self._fill(values, dtype, device)

    def _fill(self, values: Any, dtype: DTypeLike | None = None, device: str | None = None) -> None:
        if not isinstance(values, Variable):
            values = values if hasattr(values, "shape") else np.asarray(values)
            kind = values.dtype if dtype is None else np.dtype(dtype)
            # Another library's type is known by its name, which NumPy is slow to give.
            if kind.kind in "iu" if isinstance(kind, np.dtype) else "int" in str(kind):
                values = id_array(values)
            else:
                values = values.reshape((len(values), 1)) if len(values.shape) == 1 else values
                values = Variable(values, dtype=dtype, device=device)
        dimensions = (2,) if isinstance(values, Variable) else (1, 2)
        if len(values.shape) not in dimensions or values.shape[0] != self._sequences.tokens:
            raise InvalidArgument(f"{self.offsets[-1]} tokens need a row each, not shape {values.shape}")
        self.values = values

    @staticmethod
    def from_list(
        sequences: Iterable[Any], *, dtype: DTypeLike | None = None, device: str | None = None
    ) -> "Ragged":
        """From arrays, tensors or variables of shape (length, width), or lists of ids. Lengths may be 0."""
        sequences = list(sequences)
        if any(isinstance(one, Variable) for one in sequences):
            return Ragged(
                joined(sequences, 0), np.cumsum([0, *map(len, sequences)]), dtype=dtype, device=device
            )
        if any(isinstance(one, str) for one in sequences):
            raise WrongType("sequences must hold ids or floats; for text use TextClassifier or TextTagger")
        arrays = [np.asarray(one.detach().cpu() if hasattr(one, "detach") else one) for one in sequences]
        # An empty list has no type or width to go by.
        full = [array for array in arrays if len(array) > 0 or array.ndim > 1]
        if len(widths := {array.shape[1:] for array in full}) > 1:
            raise InvalidArgument(f"all tokens must have one shape, but there are {sorted(widths)}")
        full = [array for array in full if len(array) > 0] or full
        values = np.concatenate(full) if full else np.empty(0, np.int64)
        return Ragged(values, np.cumsum([0, *map(len, arrays)]), dtype=dtype, device=device)

    def to_list(self) -> list[NDArray[Any]]:
        """A NumPy array for each sequence."""
        values = np.array(self.values)
        return [values[begin:end] for begin, end in itertools.pairwise(self.offsets)]

    def with_values(self, values: Any) -> "Ragged":
        """The same sequences with other rows."""
        made = Ragged.__new__(Ragged)
        made.offsets, made._sequences = self.offsets, self._sequences
        made._fill(values)
        return made

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The tokens of each sequence."""
        return np.diff(self.offsets)

    @property
    def _floats(self) -> Variable:
        if not isinstance(self.values, Variable):
            raise WrongType("these sequences hold integers; pass them through an Embedding, or give floats")
        return self.values

    def _input_for(self, weights: Variable, width: int) -> Variable:
        """The values, suited to a layer's weights. Empty lists have no type or width of their own."""
        is_blank = not isinstance(self.values, Variable) and len(self.values) == 0
        return weights._suited(np.empty((0, width)) if is_blank else self._floats)

    def _pool(self, pooling: _Pooling) -> Variable:
        return Variable._of(self._sequences.pool(self._floats._inner, pooling))

    def first(self) -> Variable:
        """Like last, sum, mean and max, it gives a row for each sequence: zeros for an empty one."""
        return self._pool(_Pooling.first)

    def last(self) -> Variable:
        """Each sequence's last row."""
        return self._pool(_Pooling.last)

    def sum(self) -> Variable:
        """The sum of each sequence's rows."""
        return self._pool(_Pooling.sum)

    def mean(self) -> Variable:
        """The mean of each sequence's rows."""
        return self._pool(_Pooling.mean)

    def max(self) -> Variable:
        """The largest of each column, for each sequence."""
        return self._pool(_Pooling.max)

    def expand(self, rows: Any) -> "Ragged":
        """Gives each token the one of `rows` that belongs to its sequence."""
        rows = rows if isinstance(rows, Variable) else Variable(rows)
        return self.with_values(Variable._of(self._sequences.expand(rows._inner)))

    def softmax(self) -> "Ragged":
        """Each column sums to 1 within each sequence."""
        return self.with_values(Variable._of(self._sequences.softmax(self._floats._inner)))

    def window(self, size: int, before: int | None = None) -> "Ragged":
        """Each token's neighbours side by side, from `before` places back; by default it is in the middle."""
        before = (size - 1) // 2 if before is None else before
        return self.with_values(Variable._of(self._sequences.window(self._floats._inner, size, before)))

    def _values_of(self, other: Any) -> Any:
        if not isinstance(other, Ragged):
            return other
        if other.offsets is not self.offsets and not np.array_equal(other.offsets, self.offsets):
            raise InvalidArgument("the two batches must have sequences of the same lengths")
        return other.values

    def __add__(self, other: Any) -> "Ragged":
        return self.with_values(self._floats + self._values_of(other))

    def __sub__(self, other: Any) -> "Ragged":
        return self.with_values(self._floats - self._values_of(other))

    def __rsub__(self, other: Any) -> "Ragged":
        return self.with_values(other - self._floats)

    def __mul__(self, other: Any) -> "Ragged":
        return self.with_values(self._floats * self._values_of(other))

    def __truediv__(self, other: Any) -> "Ragged":
        return self.with_values(self._floats / self._values_of(other))

    def __matmul__(self, other: Any) -> "Ragged":
        return self.with_values(self._floats @ other)

    def __rtruediv__(self, other: Any) -> "Ragged":
        return self.with_values(other / self._floats)

    def __neg__(self) -> "Ragged":
        return self.with_values(-self._floats)

    __radd__, __rmul__ = __add__, __mul__

    def __reduce__(self) -> tuple[Any, ...]:
        return Ragged, (self.values, self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"Ragged({len(self)} sequences, values of shape {self.values.shape})"


def ragged_if_nested(ids: Any) -> Any:
    is_nested = isinstance(ids, list | tuple) and len(ids) > 0 and np.ndim(ids[0]) > 0
    return Ragged.from_list(ids) if is_nested else ids


def as_ragged(x: Ragged | Sequence[Any]) -> Ragged:
    if isinstance(x, Ragged):
        return x
    if not isinstance(x, list | tuple):
        raise WrongType(
            f"needs a Ragged or a list of sequences, not {type(x).__name__}; see Ragged.from_list"
        )
    return Ragged.from_list(x)
