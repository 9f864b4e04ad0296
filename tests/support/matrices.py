"""Sample arrays, and comparisons of matrices with NumPy's results."""

import subprocess
import sys
from textwrap import dedent

import numpy as np

import anymat as am

FLOATS = ["float32", "float64"]
DTYPES = [*FLOATS, "int32", "int64", "bool"]


def sample(shape, dtype="float64", seed=0):
    values = np.random.default_rng(seed).normal(0, 3, shape)
    return np.asarray(values > 0 if dtype == "bool" else values).astype(dtype)


def _to_numpy(matrix, expected):
    assert isinstance(matrix, am.Matrix)
    assert (matrix.shape, matrix.dtype) == (np.shape(expected), np.asarray(expected).dtype)
    return np.array(matrix)


def assert_same(matrix, expected):
    """The same shape, type and values."""
    np.testing.assert_array_equal(_to_numpy(matrix, expected), expected, strict=False)


def assert_close(matrix, expected, ulps=8, scale=0.0):
    """The same shape and type, and values within `ulps` of the larger of the expected value and `scale`."""
    actual = _to_numpy(matrix, expected)
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    limits = np.finfo(actual.dtype)
    error = ulps * float(limits.eps)
    np.testing.assert_allclose(actual, expected, rtol=error, atol=error * max(scale, float(limits.tiny)))


def run_python(program, **options):
    """What a program that must succeed prints, in an interpreter of its own."""
    command = [sys.executable, "-c", dedent(program)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
