"""Seeded random matrices."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import anymat as am
from tests.support.matrices import FLOATS, assert_close, assert_same


@pytest.mark.parametrize("dtype", FLOATS)
def test_distributions(dtype, device):
    rng, options = am.random.default_rng(0), {"size": (100, 200), "dtype": dtype, "device": device}
    for x, distribution in [
        (rng.random(**options), stats.uniform()),
        (rng.uniform(-1, 3, **options), stats.uniform(-1, 4)),
        (rng.standard_normal(**options), stats.norm()),
        (rng.normal(5, 2, **options), stats.norm(5, 2)),
    ]:
        assert (x.shape, x.dtype, x.device) == ((100, 200), dtype, device)
        assert stats.kstest(np.array(x).ravel(), distribution.cdf).pvalue > 1e-3


def test_a_seed_gives_the_same_numbers_on_every_device_and_layout(device):
    ours, cpu = am.random.default_rng(7), am.random.default_rng(7)
    out = am.empty((4, 3), device=device).T
    assert ours.random(out=out) is out
    assert_same(out, np.array(cpu.random((3, 4), device="cpu")))
    assert_close(ours.normal(size=5, device=device), np.array(cpu.normal(size=5, device="cpu")), scale=1)
    assert ours.random(device=device).item() != ours.random(device=device).item()
    assert am.random.default_rng().random().item() != am.random.default_rng().random().item()


def test_parameters_may_be_arrays(device):
    rng = am.random.default_rng(0)
    centres = am.array([0.0, 100, 200], device=device)
    for x in [rng.normal(centres, [[0.1], [0.2]]), rng.uniform(centres, [[1, 101, 201]] * 2)]:
        assert (x.shape, x.device) == ((2, 3), device)
        assert abs(x - centres).max() < 1


def test_permutation(device):
    rng = am.random.default_rng(0)
    order = rng.permutation(100, device=device).tolist()
    assert order != sorted(order) == list(range(100))
    rows = np.arange(40).reshape(20, 2).tolist()
    shuffled = rng.permutation(rows, device=device).tolist()
    assert shuffled != sorted(shuffled) == rows


def test_bad_arguments(device):
    with pytest.raises(ValueError, match="seed"):
        am.random.default_rng(-1)
    with pytest.raises(ValueError, match="match out"):
        am.random.default_rng(0).random(3, out=am.empty(4, device=device))
    with pytest.raises(am.Error, match="int"):
        am.random.default_rng(0).random(3, int, device=device)


def test_a_copied_or_pickled_generator_goes_on_from_the_same_place(device):
    rng = am.random.default_rng(2**64 - 1)
    rng.permutation(5, device=device)
    others = [copy.copy(rng), copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]
    expected = np.array(rng.normal(size=4, device=device))
    for other in others:
        assert_same(other.normal(size=4, device=device), expected)
