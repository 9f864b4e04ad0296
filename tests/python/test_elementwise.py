"""Every row of the operation table, and every operator, against NumPy and SciPy."""

import itertools
import operator
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import anymat as am
from tests.support.matrices import DTYPES, FLOATS, assert_close, assert_same, sample

TABLE = (Path(__file__).parents[2] / "include/anymat/op_table.h").read_text("utf-8")
# By name: the number of operands, and the kind of the result.
OPS = {
    name: (count, kind)
    for count, rows in enumerate(re.split(r"#define ANYMAT_\w+ARY_OPS", TABLE)[1:], 1)
    for name, kind in re.findall(r"ROW\((\w+), (same|real|test),", rows)
}
REFERENCES = {
    "reciprocal": lambda a: 1 / a,
    "sigmoid": special.expit,
    "softplus": lambda a: np.logaddexp(0, a),
    # SciPy's poles and tails differ from C's, which the engine follows.
    "gamma": lambda a: np.where(a == -np.inf, np.nan, special.gamma(a)),
    "lgamma": lambda a: np.where(np.isinf(a), np.inf, special.gammaln(a)),
    "soft_threshold": lambda a, b: np.where(np.abs(a) <= b, 0, a - np.sign(a) * b).astype(a.dtype),
    "multiply_add": lambda a, b, c: a * b + c,
}
# Where a result is a difference, its error goes with the terms.
SCALES = {"lgamma": 1.0, "multiply_add": 100.0}
# NumPy refuses these for booleans, or gives them a type that matrices lack.
NOT_FOR_BOOLEANS = {
    "positive",
    "negative",
    "subtract",
    "sign",
    "square",
    "floor_divide",
    "remainder",
    "power",
}
NOT_FOR_BOOLEANS |= {"soft_threshold"}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def expected(name, operands):
    """In float64 where the result is of floats, and then rounded to the result's type."""
    kind, dtype = OPS[name][1], operands[0].dtype
    if kind == "real" and dtype.kind != "f":
        dtype = np.dtype("float64")
    # A rounded quotient jumps by 1, so these two are not the rounding of their float64 results.
    widens = dtype.kind == "f" and name not in {"floor_divide", "remainder"}
    result = (REFERENCES.get(name) or getattr(np, name))(
        *(x.astype(float) if widens else x for x in operands)
    )
    return result if kind == "test" else result.astype(dtype)


def check(name, operands, device):
    if name == "power" and operands[0].dtype.kind == "i":
        operands[1] = np.abs(operands[1] % 70)
    if name == "soft_threshold":
        operands[1] = np.abs(np.clip(np.nan_to_num(operands[1]), -100, 100))
    result = getattr(am, name)(*(am.array(x, device=device) for x in operands))
    assert_close(
        result, expected(name, operands), ulps=16 if "gamma" in name else 4, scale=SCALES.get(name, 0)
    )


def special_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        limits = np.finfo(dtype)
        sizes = [0, limits.tiny, 1e-8, 0.5, 1, 1.5, 2, 2.5, 3, 50, 1e10, limits.max, np.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    return np.array([0, 1, -1, 2, -2, 3, 7, -7, np.iinfo(dtype).max, np.iinfo(dtype).min + 1], dtype)


def test_the_table_was_read():
    assert {count for count, _ in OPS.values()} == {1, 2, 3}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in OPS for dtype in DTYPES if dtype != "bool" or name not in NOT_FOR_BOOLEANS],
)
def test_special_values(name, dtype, device):
    values = special_values(dtype)
    if name == "multiply_add" and dtype in FLOATS:
        # Whether a product overflows before the sum depends on the hardware.
        values = values[np.abs(values) != np.finfo(dtype).max]
    check(name, [grid.ravel() for grid in np.meshgrid(*[values] * OPS[name][0])], device)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", OPS)
def test_wide_ranges(name, dtype, device):
    rng = np.random.default_rng(1)
    decades = {"multiply_add": 1}.get(name, np.finfo(dtype).precision * 2)

    def values():
        spread = rng.choice([-1, 1], 1500) * 10 ** rng.uniform(-decades, decades, 1500)
        middling = rng.uniform(-1, 1, (3, 500)) * [[1], [10], [10 if name == "multiply_add" else 100]]
        return np.concatenate([spread, middling.ravel()]).astype(dtype)

    check(name, [values() for _ in range(OPS[name][0])], device)


ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]
SCALARS = [True, 2, 2.5, np.True_, np.int32(2), np.int64(2), np.float32(2.5), np.float64(2.5), np.array(2.5)]


def positive(dtype, seed=0):
    return (np.abs(sample((3, 4), seed=seed)) % 4 + 1).astype(dtype)


@pytest.mark.parametrize("name", [*ARITHMETIC, *COMPARISONS])
def test_operators_take_numpys_types_from_either_side(name, device):
    operate = getattr(operator, name)
    for dtype in DTYPES:
        a = positive(dtype)
        x = am.array(a, device=device)
        for b in [*SCALARS, [1, 2, 3, 4], *(positive(other, 1) for other in DTYPES)]:
            if dtype == "bool" and np.asarray(b).dtype == bool and name in {"sub", "floordiv", "mod", "pow"}:
                continue
            for y in [b, am.array(b, device=device)] if isinstance(b, np.ndarray) else [b]:
                # NumPy's ** has short cuts that change the type.
                reference = np.power if name == "pow" else operate
                assert_close(operate(x, y), reference(a, b))
                assert_close(operate(y, x), reference(b, a))


@pytest.mark.parametrize("name", ARITHMETIC)
def test_in_place_operators_write_through_views(name, device):
    operate = getattr(operator, "i" + name)
    a, b = positive("float32"), positive("float64", 1)[0]
    x = am.array(a, device=device)
    view = x[1:]
    assert operate(view, b) is view
    operate(a[1:], b)
    assert_close(x, a)


def test_unary_and_logical_operators(device):
    a = sample((3, 4))
    x = am.array(a, device=device)
    for operate in [operator.neg, operator.pos, abs, lambda v: ~(v > 0), lambda v: divmod(v, 2)[1]]:
        assert_same(operate(x), operate(a))
    for operate in [operator.and_, operator.or_, operator.xor, operator.iand, operator.ior, operator.ixor]:
        assert_same(operate(x > 0, x < 1), operate(a > 0, a < 1))
    assert_same(True ^ (x > 0), a <= 0)
    with pytest.raises(TypeError, match="logical_and"):
        x.astype(int) & 1


def test_broadcasting(device):
    shapes = [(), (1,), (4,), (1, 1), (3, 1), (1, 4), (3, 4)]
    for one, other in [*itertools.product(shapes, shapes), ((0, 4), (4,)), ((0,), ()), ((3, 0), (3, 1))]:
        a, b = sample(one), sample(other, seed=1)
        assert_same(am.array(a, device=device) - am.array(b, device=device), a - b)


def test_out_is_written_and_returned(device):
    a = sample(4)
    out = am.zeros((3, 4), "float32", device=device)
    assert am.add(a, 1, out=out) is out
    assert_same(out, np.add(a, 1, out=np.empty((3, 4), "float32")))
    assert_same(am.add(1, 2, out), np.full((3, 4), 3, "float32"))


def test_scalars_alone_and_in_where_and_clip(device):
    a = sample(5, "float32")
    x = am.array(a, device=device)
    assert_same(am.multiply(2, 3.0), np.multiply(2, 3.0))
    for one, other in [(1, 0), (1.0, 0), (np.float32(1), 0), (np.float64(1), a), (a, 0.0)]:
        assert_same(am.where(x > 0, one, other), np.where(a > 0, one, other))
    for low, high in [(-1, 1), (None, 1), (-1, None)]:
        assert_same(x.clip(low, high), a.clip(low, high))


def test_numpys_functions_take_matrices(device):
    a = sample((3, 4))
    x = am.array(a, device=device)
    assert_close(np.tanh(x), np.tanh(a))
    assert_close(np.mean(x, axis=0), a.mean(axis=0), scale=1)
    np.testing.assert_array_equal(np.arctan(x), np.arctan(a), strict=True)
    total = kept = np.ones((3, 4))
    total += x
    assert total is kept
    np.testing.assert_array_equal(total, a + 1)
    assert np.negative(a, out=x) is x
    assert_same(x, -a)
    assert np.arctan(a, out=x) is x
    assert_same(x, np.arctan(a))
    with pytest.raises(TypeError):
        np.add.at(x, 0, 1)


def test_other_objects_are_left_to_python(device):
    x = am.ones(3, device=device)
    assert operator.eq(x, None) is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x + object()
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_a_ufunc_on_the_host_writes_to_out(device):
    x = am.array([1.0, 2.0, 3.0], device=device)
    assert np.add(x, 10, where=x > 1, out=x) is x
    assert x.tolist() == [1, 12, 13]
