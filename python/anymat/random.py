"""Seeded random matrices, under the names of numpy.random. The numbers are not NumPy's."""

import operator
import secrets
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from anymat._core import InvalidArgument, Matrix, _Stream, asarray, empty, multiply_add, subtract

__all__ = ["Generator", "default_rng"]


class Generator(_Stream):
    """A Philox stream. Its numbers depend on the seed and the calls made, not on devices or threads."""

    def __reduce__(self) -> tuple[type["Generator"], tuple[int, int]]:
        return type(self), self._state()

    def uniform(
        self,
        low: ArrayLike = 0.0,
        high: ArrayLike = 1.0,
        size: int | Sequence[int] | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        out: Matrix | None = None,
    ) -> Matrix:
        """Floats drawn evenly from [low, high)."""
        x = self.random(_size(size, out, low, high), dtype, out, device=_device(device, out, low, high))
        if isinstance(low, float | int) and isinstance(high, float | int):
            return multiply_add(x, high - low, low, x)
        return multiply_add(x, subtract(asarray(high, device=x.device), low), low, x)

    def normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: int | Sequence[int] | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        out: Matrix | None = None,
    ) -> Matrix:
        """Floats drawn from the normal distribution with mean `loc` and standard deviation `scale`."""
        size, device = _size(size, out, loc, scale), _device(device, out, loc, scale)
        x = self.standard_normal(size, dtype, out, device=device)
        return multiply_add(x, scale, loc, x)

    def permutation(self, x: ArrayLike, axis: int = 0, *, device: str | None = None) -> Matrix:
        """The integers from 0 to x - 1 in a random order; or a copy of an array, shuffled along `axis`."""
        if isinstance(x, int | np.integer):
            order = empty(x, np.int64, device=device)
            self._fill_with_permutation(order)
            return order
        values = asarray(x, device=device)
        return values.take(self.permutation(values.shape[axis], device=values.device), axis)


def default_rng(seed: int | Generator | None = None) -> Generator:
    """A generator for a seed from 0 to 2**64 - 1. With None, the system picks the seed."""
    if isinstance(seed, Generator):
        return seed
    number = secrets.randbits(64) if seed is None else operator.index(seed)
    if not 0 <= number < 2**64:
        raise InvalidArgument(f"default_rng: the seed must be from 0 to 2**64 - 1, not {number}")
    return Generator(number)


def _size(
    size: int | Sequence[int] | None, out: Matrix | None, *parameters: ArrayLike
) -> int | Sequence[int] | None:
    """Without a size or `out`, the parameters give the shape."""
    if size is None and out is None:
        return np.broadcast_shapes(*map(np.shape, parameters))
    return size


def _device(device: str | None, out: Matrix | None, *parameters: ArrayLike) -> str | None:
    """Without a device or `out`, a parameter that is a Matrix gives the device."""
    if device is None and out is None:
        for value in parameters:
            if isinstance(value, Matrix):
                return value.device
    return device
