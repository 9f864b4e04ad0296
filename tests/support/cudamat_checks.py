"""Data for cudamat's tests, and comparisons with NumPy in float64."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import strategies as st

import cudamat

EPSILON = float(np.finfo(np.float32).eps)
# Around the widths of vectors and warps.
sides = st.sampled_from([1, 2, 3, 7, 16, 33, 130])
shapes = st.tuples(sides, sides)


def normal(shape, seed=0):
    """float64 values that float32 holds exactly."""
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32).astype(float)


def assert_equal(matrix, expected):
    np.testing.assert_array_equal(matrix.asarray(), np.asarray(expected, np.float32), strict=True)


def assert_close(matrix, expected, ulps=4, size=0):
    """Within `ulps` of the result, or of `size` where terms of that size may cancel."""
    found, expected = matrix.asarray(), np.asarray(expected)
    assert found.shape == expected.shape
    np.testing.assert_array_less(np.abs(found - expected), ulps * EPSILON * (np.abs(expected) + size) + 1e-37)


@contextmanager
def raises_code(code, match=None):
    with pytest.raises(cudamat.CUDAMatException, match=match) as caught:
        yield
    assert caught.value.code == code
