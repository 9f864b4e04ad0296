"""Random programs give the same bits with fusion on and off, and agree with NumPy."""

import os
import re
from types import SimpleNamespace

import numpy as np
import pytest

import anymat as am
from tests.support.programs import random_program, start

# Multiplies the number of programs, for a longer search.
EFFORT = int(os.environ.get("ANYMAT_TEST_EFFORT", "1"))
TINY = [(1, 1), (1, 9), (7, 1), (4, 4), (5, 13), (11, 256), (33, 33)]
LARGE = [(150, 150), (3, 20_001), (9001, 5), (257, 129), (400, 500)]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def fuse_everything(monkeypatch):
    monkeypatch.setenv("ANYMAT_FUSION", "always")
    yield
    am.set_fusion(True)


def widened(reduce):
    def precise(x, out=None, **options):
        wide = np.longdouble if x.dtype.kind == "f" else None
        return np.positive(reduce(x, dtype=wide, **options), out, dtype=wide and x.dtype)

    return precise


# NumPy's own sums of long columns lose digits.
PRECISE_NUMPY = SimpleNamespace(**vars(np) | {"sum": widened(np.sum), "mean": widened(np.mean)})


def start_on(program, device):
    variables = start(program, am, lambda value: am.array(value, device=device))
    variables["host"] = variables["m0"].numpy() if device == "cpu" else variables["m0"]
    return variables


def outcome(variables):
    names = [name for name in variables if re.fullmatch(r"[mt]\d", name)]
    return {
        name: np.hstack([[], *variables[name]]) if name == "seen" else np.array(variables[name])
        for name in names
    }


def is_close(actual, expected, bound):
    limits = np.finfo(actual.dtype)
    close = abs(actual - expected) <= 32 * limits.eps * bound + limits.tiny
    same = (actual == expected) | np.isnan(actual) & np.isnan(expected)
    # Beyond the type's range, the order of a sum decides between infinity and NaN.
    return (close | same | ~np.less(bound, limits.max)).all()


def run_beside_numpy(program, device):
    """Where NumPy may round otherwise, it must be close, and then goes on from the engine's result."""
    ours, numpys = start_on(program, device), start(program, PRECISE_NUMPY, np.copy)
    numpys["host"] = numpys["m0"]
    for line in program.lines:
        bound = line.bound and eval(line.bound, numpys)
        exec(line.code, ours)
        exec(line.code, numpys)
        if line.rounded:
            actual, expected = np.array(eval(line.rounded, ours)), eval(line.rounded, numpys)
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), line.code
            if actual.dtype.kind == "f":
                assert is_close(actual, expected, bound), line.code
                expected[...] = actual
    result = outcome(ours)
    for name, expected in outcome(numpys).items():
        np.testing.assert_array_equal(result[name], expected, name, strict=True)
    return result


def bits(values):
    """Which NaN an operation gives is not defined."""
    return (np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values).tobytes()


def check(program, device):
    try:
        am.set_fusion(False)
        unfused = run_beside_numpy(program, device)
        am.set_fusion(True)
        variables = start_on(program, device)
        exec("\n".join(line.code for line in program.lines), variables)
        fused = outcome(variables)
        assert [name for name in unfused if bits(fused[name]) != bits(unfused[name])] == []
    except Exception as error:
        error.add_note(str(program))
        raise


@pytest.mark.parametrize("shape", TINY, ids=str)
def test_tiny_matrices(shape, device):
    for seed in range(EFFORT * (40 if device == "cpu" else 3)):
        check(random_program([seed, *shape], *shape, steps=25), device)


@pytest.mark.parametrize("shape", LARGE, ids=str)
def test_large_matrices(shape, device):
    # On a GPU nearly every line compiles a kernel.
    for seed in range(EFFORT * (8 if device == "cpu" else 1)):
        check(random_program([seed, *shape], *shape, steps=20), device)
