"""Reductions, norms and softmax against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import special

import anymat as am
from tests.support.matrices import DTYPES, FLOATS, assert_close, assert_same, sample

NAMES = ["sum", "mean", "var", "std", "max", "min", "argmax", "argmin", "any", "all"]
CASES = [((), None), ((7,), None), ((7,), -1), *(((5, 37), axis) for axis in (None, 0, 1, -1))]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def in_float64(function, a, **options):
    """With the type that NumPy gives."""
    dtype = np.asarray(function(a, **options)).dtype
    return np.asarray(function(a.astype(float) if a.dtype.kind == "f" else a, **options)).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_functions_methods_and_out(name, dtype, device):
    for (shape, axis), keepdims, turn in itertools.product(CASES, [False, True], [False, True]):
        a = sample(shape, dtype)
        x = am.array(a, device=device)
        a, x = (a.T, x.T) if turn else (a, x)
        options = {"axis": axis, "keepdims": keepdims}
        expected = in_float64(getattr(np, name), a, **options)
        assert_close(getattr(am, name)(x, **options), expected, scale=10)
        out = am.empty_like(expected, device=device)
        assert getattr(x, name)(out=out, **options) is out
        assert_close(out, expected, scale=10)


@pytest.mark.parametrize("name", NAMES)
def test_nan_infinity_and_ties(name, device):
    a = np.array([[1, np.nan, 3, np.nan], [2, 2, -1, -1], [-np.inf] * 4, [0, np.inf, 0, 1]])
    for axis in [None, 0, 1]:
        assert_close(getattr(am, name)(am.array(a, device=device), axis), getattr(np, name)(a, axis))


@pytest.mark.parametrize("name", NAMES)
def test_empty_matrices(name, device):
    x, reduce = am.zeros((0, 3), device=device), getattr(am, name)
    assert_same(reduce(x, 1), getattr(np, name)(np.zeros((0, 3)), 1))
    if name.endswith(("max", "min")):
        with pytest.raises(ValueError, match=name):
            reduce(x, 0)
    else:
        assert_same(reduce(x, 0), getattr(np, name)(np.zeros((0, 3)), 0))


def test_ddof_dtype_and_tuples_of_axes(device):
    a = sample((6, 5), "float32")
    x = am.array(a, device=device)
    assert_close(x.var(0, ddof=1), in_float64(np.var, a, axis=0, ddof=1))
    assert_close(x.std((1, 0), ddof=2), in_float64(np.std, a, ddof=2))
    assert_close(x.sum((-1,), np.float64), a.sum(1, np.float64), scale=10)
    assert_same(x.sum(dtype=np.int32), a.sum(dtype=np.int32))
    for axis in [2, (0, 0)]:
        with pytest.raises(ValueError, match=r"sum: .*axis"):
            x.sum(axis)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(3, 5), (901, 7), (41, 2503)])
def test_a_sum_of_squares_has_the_same_bits_whether_or_not_they_are_kept(shape, dtype):
    x = am.array(sample(shape, dtype), device="cpu")
    for view in (x, x.T, x[1:], x[:, 1:]):
        squares = am.square(view)
        am.synchronize()
        for axis in (None, 0, 1):
            np.testing.assert_array_equal(am.square(view).sum(axis=axis), squares.sum(axis=axis))


def test_long_sums_keep_their_digits(device):
    a = (sample((100_000, 2)) + 1000).astype("float32")
    for name, axis in itertools.product(["sum", "var"], [None, 0]):
        expected = in_float64(getattr(np, name), a, axis=axis)
        assert_close(getattr(am, name)(am.array(a, device=device), axis), expected, ulps=2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_norms(dtype, device):
    a = sample((5, 7), dtype)
    x = am.array(a, device=device)
    of_vectors = itertools.product([None, 0, 1, 2, 3, -1, np.inf, -np.inf], [0, 1])
    of_matrices = itertools.product([None, "fro", 1, -1, np.inf, -np.inf], [None, (1, 0)])
    for order, axis in [*of_vectors, *of_matrices]:
        assert_close(am.linalg.norm(x, order, axis), in_float64(np.linalg.norm, a, ord=order, axis=axis))
    assert_close(am.norm(x[0], 1), np.linalg.norm(a[0], 1))
    with pytest.raises(ValueError, match="ravel"):
        am.norm(x, 2)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["softmax", "logsumexp"])
def test_softmax_and_logsumexp_do_not_overflow(name, dtype, device):
    a = sample((5, 7), dtype) + 1000
    a[2, 3] = -np.inf
    for axis in [None, 0, 1]:
        expected = in_float64(getattr(special, name), a, axis=axis)
        assert_close(getattr(am, name)(am.array(a, device=device), axis), expected, ulps=16)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "max", "min", "any", "all"])
def test_numpy_does_on_the_host_what_the_engine_lacks(name, device):
    a, function = np.arange(6.0).reshape(2, 3), getattr(np, name)
    x, options = am.array(a, device=device), {"initial": 2} if name in {"sum", "max", "min"} else {}
    assert isinstance(function(x), am.Matrix)
    assert function(x, where=x > 1, **options) == function(a, where=a > 1, **options)
    expected = function(a, axis=0, where=a > 1, **options)
    out = am.zeros(3, expected.dtype, device=device)
    assert function(x, axis=0, where=a > 1, out=out, **options) is out
    assert_same(out, expected)
    np.testing.assert_array_equal(function(x, axis=0, out=np.zeros_like(expected)), function(a, axis=0))


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32])
def test_places_count_along_the_rows_of_a_large_column_major_matrix(device, name, dtype):
    rng = np.random.default_rng(0)
    for value in (1, -1, np.nan)[: 3 if dtype is np.float32 else 2]:
        x = np.zeros((130, 40), dtype, order="F")
        x[rng.integers(130, size=5), rng.integers(40, size=5)] = value
        assert getattr(am, name)(am.asarray(x, device=device)).item() == getattr(np, name)(x)
