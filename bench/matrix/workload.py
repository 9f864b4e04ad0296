"""What the programs have in common, whichever library runs them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bench.timing import Step

Array = NDArray[Any]
# float32 sums in another order stay well within this.
TOLERANCE = 1e-3
# The speedup that counts as level with a peer that is at the floor.
LEVEL = 0.85


@dataclass(frozen=True)
class Program:
    step: Step
    # Takes the first step, without drawing random numbers, so that every library gives the same.
    first_result: Callable[[], Array]


def normal(rows: int, columns: int, scale: float = 1.0) -> Array:
    """Rows are windows on one run of numbers, which is quick to draw and to copy into either layout."""
    shift = 3
    random = np.random.default_rng([rows, columns, round(1000 * scale)])
    run = scale * random.standard_normal(shift * rows + columns, dtype=np.float32)
    return sliding_window_view(run, columns)[::shift][:rows]


def uniform(rows: int, columns: int) -> Array:
    return np.random.default_rng([rows, columns]).random((rows, columns), dtype=np.float32)


def checked_error(result: Array, reference: Array, tolerance: float = TOLERANCE) -> float:
    """The relative error in the Frobenius norm. Raises if it is too large."""
    ours, theirs = (np.asarray(array, np.float64).squeeze() for array in (result, reference))
    if ours.shape != theirs.shape:
        raise ValueError(f"the result has shape {ours.shape}, the reference {theirs.shape}")
    error = float(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) or 1))
    if not error <= tolerance:
        raise ValueError(f"the result is off by {error:.2g} of the reference's norm")
    return error
