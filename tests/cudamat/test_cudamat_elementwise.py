"""Element-wise calls: their values, where they write, and what they refuse."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from tests.support.cudamat_checks import assert_close, assert_equal, normal, raises_code, shapes

BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "mult": np.multiply,
    "divide": np.divide,
    "minimum": np.fmin,
    "maximum": np.fmax,
    "less_than": np.less,
    "greater_than": np.greater,
    "equals": np.equal,
}
BROADCASTS = {
    "add_col_vec": np.add,
    "mult_by_col": np.multiply,
    "div_by_col": np.divide,
    "add_row_vec": np.add,
    "mult_by_row": np.multiply,
    "div_by_row": np.divide,
}
# Each with the range that it is tested on.
FUNCTIONS = {
    "sigmoid": (special.expit, -80, 80),
    "tanh": (np.tanh, -10, 10),
    "abs": (np.abs, -10, 10),
    "exp": (np.exp, -80, 80),
    "log": (np.log, 1e-3, 50),
    "log_1_plus_exp": (lambda x: np.logaddexp(x, 0), -80, 200),
    "sqrt": (np.sqrt, 0, 50),
    "gamma": (special.gamma, 0.01, 30),
    "lgamma": (special.gammaln, 2.5, 1000),
}


@pytest.mark.parametrize("name", BINARY)
@given(shape=shapes, scalar=st.booleans(), into=st.sampled_from(["omitted", "new", "first", "second"]))
def test_binary_methods_write_and_return_their_target(cm, name, shape, scalar, into):
    a, b = normal(shape), normal(shape, 1)
    b[0, 0] = a[0, 0]
    first, second = cm.CUDAMatrix(a), cm.CUDAMatrix(b)
    target = {"omitted": None, "new": cm.empty(shape).assign(np.nan), "first": first, "second": second}[into]
    result = getattr(first, name)(b[0, 0] if scalar else second, target=target)
    assert result is (target or first)
    assert_close(result, BINARY[name](a, b[0, 0] if scalar else b), ulps=1)
    for matrix, values in [(first, a), (second, b)]:
        if matrix is not result:
            assert_equal(matrix, values)


@pytest.mark.parametrize("name", BROADCASTS)
@given(shape=shapes)
def test_vectors_go_with_each_column_or_row(cm, name, shape):
    a, vector = normal(shape), normal((shape[0], 1) if "col" in name else (1, shape[1]), 1)
    matrix, target = cm.CUDAMatrix(a), cm.empty(shape)
    assert getattr(matrix, name)(vec=cm.CUDAMatrix(vector), target=target) is target
    assert getattr(matrix, name)(cm.CUDAMatrix(vector)) is matrix
    for result in (target, matrix):
        assert_close(result, BROADCASTS[name](a, vector), ulps=1)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_a_few_ulp(cm, name):
    reference, low, high = FUNCTIONS[name]
    values = np.linspace(low, high, 37 * 53, dtype=np.float32).reshape(37, 53).astype(float)
    matrix, target = cm.CUDAMatrix(values), cm.empty(values.shape)
    assert getattr(cm, name)(mat=matrix, target=target) is target
    assert getattr(cm, name)(matrix) is matrix
    assert_close(matrix, reference(values), ulps=8)
    assert_equal(target, matrix.asarray())


def test_tanh_keeps_tiny_values(cm):
    assert_close(cm.CUDAMatrix([[1e-8, -1e-20]]).apply_tanh(), [[1e-8, -1e-20]])


@pytest.mark.parametrize(
    ("name", "reference"),
    [("apply_sigmoid", special.expit), ("apply_tanh", np.tanh), ("reciprocal", np.reciprocal)],
)
def test_unary_methods_work_in_place_or_into_a_target(cm, name, reference):
    a = normal((5, 9))
    matrix, target = cm.CUDAMatrix(a), cm.empty(a.shape)
    assert getattr(matrix, name)(target) is target
    assert getattr(matrix, name)() is matrix
    for result in (target, matrix):
        assert_close(result, reference(a))


def test_sign_makes_a_new_matrix(cm):
    matrix, target = cm.CUDAMatrix([[-3, 0, 2]]), cm.empty((1, 3))
    assert_equal(matrix.sign(), [[-1, 0, 1]])
    assert matrix.sign(target=target) is target
    assert_equal(target, [[-1, 0, 1]])
    assert_equal(matrix, [[-3, 0, 2]])


def test_soft_threshold_shrinks_toward_zero(cm):
    matrix = cm.CUDAMatrix([[-3, -0.5, 0, 1, 4]])
    assert_equal(cm.soft_threshold(matrix, alpha=1, target=cm.empty((1, 5))), [[-2, 0, 0, 0, 3]])
    assert matrix.apply_soft_threshold(alpha=2) is matrix
    assert_equal(matrix, [[-1, 0, 0, 0, 2]])


def test_pow_takes_a_scalar_or_a_matrix(cm):
    a, p = normal((6, 5)), normal((6, 5), 1)
    assert_close(cm.pow(cm.CUDAMatrix(a), 3), a**3)
    assert_close(cm.pow(cm.CUDAMatrix(abs(a)), p=cm.CUDAMatrix(p), target=cm.empty(a.shape)), abs(a) ** p)


def test_minimum_and_maximum_pick_the_number(cm):
    for name in ("minimum", "maximum"):
        result = getattr(cm.CUDAMatrix([[np.nan, 1, np.nan]]), name)(cm.CUDAMatrix([[2, np.nan, np.nan]]))
        assert_equal(result, [[2, 1, np.nan]])


def test_where_overwrites_the_condition(cm):
    condition, yes, no = (cm.CUDAMatrix([row]) for row in ([0, -0.5, np.nan], [1, 2, 3], [4, np.nan, 6]))
    assert_equal(
        cm.where(condition_mat=condition, if_mat=yes, else_mat=no, target=cm.empty((1, 3))), [[4, 2, 3]]
    )
    assert cm.where(condition, yes, no) is condition
    assert_equal(condition, [[4, 2, 3]])


@given(shape=shapes)
def test_multiples_are_added_and_subtracted(cm, shape):
    a, b, column = normal(shape), normal(shape, 1), normal((shape[0], 1), 2)
    other, vector = cm.CUDAMatrix(b), cm.CUDAMatrix(column)
    assert_close(cm.CUDAMatrix(a).add_mult(other), a + b)
    assert_close(cm.CUDAMatrix(a).add_mult(mat2=other, alpha=0.75), a + 0.75 * b, size=abs(b))
    assert_close(cm.CUDAMatrix(a).subtract_mult(other), a - b)
    assert_close(cm.CUDAMatrix(a).subtract_mult(other, 3), a - 3 * b, size=abs(b))
    assert_close(cm.CUDAMatrix(a).add_col_mult(vector, 2), a + 2 * column)
    assert_close(cm.CUDAMatrix(a).add_col_mult(vec=vector, mult=-2, target=other), a - 2 * column)


def test_mult_by_sigmoid_deriv(cm):
    a, acts = normal((7, 4)), special.expit(normal((7, 4), 1)).astype(np.float32).astype(float)
    target = cm.CUDAMatrix(a)
    assert cm.learn.mult_by_sigmoid_deriv(target=target, acts=cm.CUDAMatrix(acts)) is None
    assert_close(target, a * acts * (1 - acts))


@pytest.mark.parametrize(
    "scalar",
    [2, 2.0, True, np.float16(2), np.float32(2), np.float64(2), np.int8(2), np.uint64(2), np.True_, 2**70],
)
def test_any_real_scalar_is_taken(cm, scalar):
    ones = cm.empty((2, 2)).assign(1)
    for result in (
        ones.copy().assign(scalar),
        ones.copy().mult(scalar),
        cm.dot(ones, ones, alpha=scalar).divide(2),
    ):
        assert_equal(result, np.full((2, 2), float(scalar)))


@pytest.mark.parametrize("val", ["2", None, 2j, [2], np.ones((2, 2))])
def test_a_wrong_val_is_a_value_error(cm, val):
    matrix = cm.empty((2, 2))
    for call in (matrix.add, matrix.assign, matrix.less_than):
        with pytest.raises(ValueError, match="val must be a CUDAMatrix or a real number"):
            call(val)


def test_deprecated_methods_warn_at_the_caller(cm):
    matrix, target = cm.empty((1, 2)), cm.empty((1, 2))
    with pytest.warns(DeprecationWarning, match="deprecated") as warned:
        matrix.assign_scalar(alpha=1).add_scalar(2).mult_by_scalar(4).div_by_scalar(alpha=2, target=target)
    assert [warning.filename for warning in warned] == 4 * [__file__]
    assert_equal(matrix, [[12, 12]])
    assert_equal(target, [[6, 6]])


def test_nothing_is_broadcast_implicitly(cm):
    matrix, column, row = cm.empty((3, 4)).assign(1), cm.empty((3, 1)), cm.empty((1, 4))
    for call in (matrix.add, matrix.assign, matrix.add_mult, matrix.add_row_vec, matrix.apply_sigmoid):
        with raises_code(-1, "is 3 x 1, but must be [13] x 4"):
            call(column)
    with raises_code(-1, "add_col_vec: vec is 1 x 4, but must be 3 x 1"):
        matrix.add_col_vec(row)
    with raises_code(-1, "where: else_mat"):
        cm.where(matrix, matrix, row)
    assert_equal(matrix, np.ones((3, 4)))


def test_fills_follow_their_distributions(cm):
    cm.CUDAMatrix.init_random(1)
    matrix = cm.empty((1000, 1000))
    assert matrix.fill_with_rand() is matrix
    uniform = matrix.asarray().astype(float)
    assert uniform.min() > 0 and uniform.max() <= 1
    assert (uniform.mean(), uniform.var()) == pytest.approx((1 / 2, 1 / 12), abs=2e-3)
    bell = matrix.fill_with_randn().asarray().astype(float)
    assert [np.mean(bell**power) for power in (1, 2, 4)] == pytest.approx([0, 1, 3], abs=0.04)


def test_a_seed_repeats_the_run(cm):
    def run(seed):
        cm.CUDAMatrix.init_random(seed=seed)
        return [cm.empty((5, 7)).fill_with_rand().asarray() for _ in range(2)]

    first, second = run(np.int32(-5))
    np.testing.assert_array_equal(run(-5), [first, second])
    assert not np.any(first == second) and not np.any(first == run(6)[0])
