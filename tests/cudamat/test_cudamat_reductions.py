"""Sums, extremes, norms, products and correlation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tests.support.cudamat_checks import assert_close, assert_equal, normal, raises_code, shapes, sides

axes = st.sampled_from([0, 1])
forms = st.sampled_from(["plain", "T", "flagged"])


def in_form(cm, values, form):
    """An operand that stands for `values`."""
    if form == "plain":
        return cm.CUDAMatrix(values)
    stored = cm.CUDAMatrix(values.T)
    stored.set_trans(form == "flagged")
    return stored.T if form == "T" else stored


@given(shape=shapes, axis=axes, form=forms)
def test_sums_and_means(cm, shape, axis, form):
    a = normal(shape)
    matrix, sums = in_form(cm, a, form), a.sum(axis, keepdims=True)
    # Short sums are taken in float32, so their error goes with the terms' sizes.
    size, count = abs(a).sum(axis, keepdims=True), shape[axis]
    target = cm.empty(sums.shape).assign(np.nan)
    assert_close(matrix.sum(axis), sums, size=size)
    assert cm.sum(mat=matrix, axis=axis, target=target, mult=-2) is target
    assert_close(target, -2 * sums, size=2 * size)
    assert matrix.mean(axis, target) is target
    assert_close(target, sums / count, size=size / count)
    assert_close(cm.mean(matrix, axis), sums / count, size=size / count)
    assert target.assign(1).add_sums(matrix, axis) is target
    assert_close(target, 1 + sums, size=1 + size)
    target.assign(1).add_sums(mat=matrix, axis=axis, mult=2, beta=3)
    assert_close(target, 3 + 2 * sums, size=3 + 2 * size)


@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax"])
@given(shape=shapes, axis=axes, form=st.sampled_from(["plain", "T"]))
def test_extremes_skip_nan_and_take_the_first_of_a_tie(cm, name, shape, axis, form):
    a = np.rint(normal(shape))
    holes = normal(shape, 1) > 0.5
    a[holes & ~holes.all(axis, keepdims=True)] = np.nan
    expected = getattr(np, f"nan{name}")(a, axis, keepdims=True)
    matrix, target = in_form(cm, a, form), cm.empty(expected.shape)
    assert_equal(getattr(matrix, name)(axis), expected)
    assert getattr(matrix, name)(axis=axis, target=target) is target
    assert_equal(target, expected)


def test_infinities_are_extremes_too(cm):
    low = cm.CUDAMatrix([[-np.inf, -np.inf], [np.nan, -np.inf]])
    high = low.copy().mult(-1)
    assert_equal(low.max(1), [[-np.inf], [-np.inf]])
    assert_equal(high.min(1), [[np.inf], [np.inf]])
    for places in (low.argmax(1), high.argmin(1)):
        assert_equal(places, [[0], [1]])


def test_long_sums_need_no_ones_and_keep_their_digits(cm):
    cm.cublas_init(max_ones=4)
    count, tenth = 3_000_000, float(np.float32(0.1))
    column = cm.empty((count, 1)).assign(tenth)
    assert_close(column.sum(0), [[count * tenth]], ulps=1)
    assert_close(column.T.mean(1), [[tenth]], ulps=1)
    assert column.manhattan_norm() == pytest.approx(count * tenth, rel=1e-7)
    assert column.euclid_norm() == pytest.approx(count**0.5 * tenth, rel=1e-7)
    assert cm.vdot(column, column) == pytest.approx(count * tenth**2, rel=1e-7)


@given(shape=shapes)
def test_scalar_results_are_python_floats(cm, shape):
    a, b = normal(shape), normal(shape, 1)
    matrix = cm.CUDAMatrix(a)
    results = matrix.euclid_norm(), matrix.manhattan_norm(), cm.vdot(m1=matrix, m2=cm.CUDAMatrix(b))
    assert {type(result) for result in results} == {float}
    assert results[:2] == pytest.approx((np.linalg.norm(a), abs(a).sum()), rel=2e-7)
    assert results[2] == pytest.approx(np.vdot(a, b), abs=2e-7 * abs(a * b).sum())


def test_huge_elements_are_finite(cm):
    huge = cm.empty((50, 2)).assign(3e38)
    assert huge.allfinite() is True
    assert (huge.euclid_norm(), huge.manhattan_norm()) == pytest.approx((3e39, 3e40))
    for spoiler in (np.inf, -np.inf, np.nan):
        huge.slice(1, 2).slice(49, 50).assign(spoiler)
        assert huge.allfinite() is False


def test_tiny_elements_have_a_norm(cm):
    assert cm.empty((50, 2)).assign(1e-30).euclid_norm() == pytest.approx(1e-29, rel=1e-6, abs=0)


def test_a_bad_axis_or_target_is_named(cm):
    matrix = cm.empty((3, 4))
    for call in (matrix.sum, matrix.mean, matrix.max, matrix.argmin):
        with raises_code(-9, "axis must be 0, .* or 1, .* not 2"):
            call(2)
        with pytest.raises(TypeError, match="axis must be an integer"):
            call(None)
        with raises_code(-1, "target is 4 x 1, but must be 1 x 4"):
            call(0, cm.empty((4, 1)))


@given(rows=sides, inner=sides, columns=sides, left_form=forms, right_form=forms)
def test_products(cm, rows, inner, columns, left_form, right_form):
    a, b, c = normal((rows, inner)), normal((inner, columns), 1), normal((rows, columns), 2)
    left, right = in_form(cm, a, left_form), in_form(cm, b, right_form)
    spoilt = cm.empty(c.shape).assign(np.nan)
    assert left.dot(mat2=right, target=spoilt) is spoilt
    for result, expected in [
        (spoilt, a @ b),
        (cm.dot(left, right), a @ b),
        (cm.dot(left, right, cm.CUDAMatrix(c), 2, 3), 2 * c + 3 * a @ b),
        (cm.dot(m1=left, m2=right, beta=5, alpha=-1), -a @ b),
        (cm.CUDAMatrix(c).add_dot(left, right), c + a @ b),
        (cm.CUDAMatrix(c).add_dot(m1=left, m2=right, mult=2, beta=0.5), c / 2 + 2 * a @ b),
        (cm.CUDAMatrix(c).subtract_dot(left, right, 2, 3), 3 * c - 2 * a @ b),
    ]:
        assert_close(result, expected, size=3 * (abs(a) @ abs(b) + abs(c)))


def test_a_product_may_overwrite_its_operand(cm):
    a = normal((70, 70))
    matrix = cm.CUDAMatrix(a)
    assert_close(matrix.add_dot(matrix, matrix.T), a + a @ a.T, size=abs(a) @ abs(a.T))


def test_a_product_names_both_shapes(cm):
    with raises_code(-1, "cannot multiply 3 x 4 by 3 x 5"):
        cm.dot(cm.empty((3, 4)), cm.empty((3, 5)))
    with raises_code(-1, "add_dot: self is 5 x 4, but must be 4 x 5"):
        cm.empty((5, 4)).add_dot(cm.empty((3, 4)).T, cm.empty((3, 5)))


@pytest.mark.parametrize("kernel_shape", [(1, 1), (3, 5), (9, 1)])
def test_correlation_may_overwrite_its_operand(cm, kernel_shape):
    a, k = normal((9, 40)), normal(kernel_shape, 1)
    matrix, kernel = cm.CUDAMatrix(a), cm.CUDAMatrix(k)
    new = cm.correlate(matrix, kernel)
    assert cm.correlate(mat=matrix, kernel=kernel, target=matrix) is matrix
    for result in (new, matrix):
        expected, size = (ndimage.correlate(f(a), f(k), mode="constant") for f in (np.positive, np.abs))
        assert_close(result, expected, size=size)


@pytest.mark.parametrize("kernel_shape", [(2, 3), (3, 4), (5, 1), (1, 7), (0, 1)])
def test_a_kernel_is_odd_and_fits(cm, kernel_shape):
    with raises_code(-1, "must be odd and within mat's 3 x 5"):
        cm.correlate(cm.empty((3, 5)), cm.empty(kernel_shape))


def test_zero_size_matrices_give_empty_results(cm):
    nothing = cm.CUDAMatrix(np.zeros((0, 3)))
    assert_equal(nothing.add(1).apply_sigmoid().fill_with_rand().copy(), np.zeros((0, 3)))
    assert_equal(nothing.sum(0), np.zeros((1, 3)))
    assert_equal(nothing.argmax(1), np.zeros((0, 1)))
    assert_equal(cm.dot(nothing.T, nothing), np.zeros((3, 3)))
    assert_equal(nothing.transpose().reshape((0, 7)), np.zeros((0, 7)))
    assert (nothing.euclid_norm(), nothing.allfinite()) == (0, True)
    with pytest.raises(cm.CUDAMatException, match="max"):
        nothing.max(0)


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_an_empty_column_has_no_extreme(cm, name):
    extreme = getattr(cm.CUDAMatrix(np.zeros((0, 3))), name)
    with pytest.raises(cm.CUDAMatException, match=r"no elements .* 0 x 3") as caught:
        extreme(0)
    assert str(caught.value).count(f"{name}:") == 1
    assert extreme(1).shape == (0, 1)
