"""Matrices whose elements follow from their places."""

import numpy as np
from numpy.typing import DTypeLike

from anymat._core import Matrix, array, zeros


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Matrix:
    """Evenly spaced values from `start` up to `stop`, which is left out; or from 0 up to `start`."""
    if stop is None:
        start, stop = 0, start
    return array(np.arange(start, stop, step, dtype=dtype), dtype, device=device)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Matrix:
    """An N x M matrix of zeros, with ones on the diagonal that is `k` places above the main one."""
    matrix = zeros((N, N if M is None else M), dtype, device=device)
    matrix[max(-k, 0) :, max(k, 0) :].diagonal().fill(1)
    return matrix
