"""Products, correlation and small decompositions against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import signal

import anymat as am
from tests.support.matrices import DTYPES, FLOATS, assert_close, assert_same, sample

SHAPES = [((3, 4), (4, 5)), ((4,), (4, 5)), ((3, 4), (4,)), ((4,), (4,)), ((3, 0), (0, 2)), ((0, 4), (4,))]


@pytest.mark.parametrize(("left", "right"), SHAPES)
def test_products_of_every_type(left, right, device):
    for one, other in itertools.product(DTYPES, DTYPES):
        a, b = sample(left, one), sample(right, other, seed=1)
        x, y = am.array(a, device=device), am.array(b, device=device)
        out = am.empty_like(a @ b, device=device)
        assert am.matmul(x, y, out=out) is out
        for product in [x @ y, a @ y, x @ b, x.dot(y), out]:
            assert_close(product, a @ b, scale=30)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", range(1, 10))
def test_a_narrow_table_times_a_vector(width, dtype, device):
    a, b = sample((131, width), dtype), sample((width,), dtype, seed=1)
    assert_close(am.array(a, device=device) @ b, a @ b, scale=30)


def test_products_of_views_and_in_place(device):
    a = sample((70, 70))
    x = am.array(a, device=device)
    assert_close(x.T[::2] @ x[::-1, 3], a.T[::2] @ a[::-1, 3], scale=600)
    assert_same(am.dot(x, 2), a * 2)
    x @= x.T
    assert_close(x, a @ a.T, scale=600)


@pytest.mark.parametrize(("shape", "kernel"), [((9, 8), (3, 5)), ((9,), (3,))])
def test_correlate(shape, kernel, device):
    a, weights = sample(shape), sample(kernel, seed=1)
    expected = signal.correlate(a, weights, "same", "direct")
    assert_close(am.correlate(am.array(a, device=device), weights), expected, scale=100)


@pytest.mark.parametrize("dtype", FLOATS)
def test_inv_and_eigh(dtype, device):
    root = sample((5, 5))
    a = (root @ root.T / 50 + np.eye(5)).astype(dtype)
    x = am.array(a, device=device)
    assert_close(am.linalg.inv(x), np.linalg.inv(a.astype(float)).astype(dtype), ulps=32, scale=1)
    values, vectors = am.linalg.eigh(x)
    assert_close(values, np.linalg.eigvalsh(a.astype(float)).astype(dtype), ulps=32)
    assert_close(vectors * values @ vectors.T, a, ulps=32, scale=3)
