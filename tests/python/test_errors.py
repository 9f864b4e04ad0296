"""Errors are raised at the faulty call, say what was wrong, and leave the engine usable."""

import numpy as np
import pytest

import anymat as am
from tests.support.matrices import assert_same

MISFITS = {
    "operator": lambda a, b: a + b,
    "in place": lambda a, b: a.__imul__(b),
    "out": lambda a, b: am.exp(a, out=b),
    "where": lambda a, b: am.where(a > 0, 1, b),
    "assignment": lambda a, b: a.__setitem__(..., b),
    "product": lambda a, b: a @ b,
    "softmax": lambda a, b: am.softmax(a, out=b),
    "concatenate": lambda a, b: am.concatenate([a, b]),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_wrong_shape_names_both(name, device):
    a, b = am.ones((2, 3), device=device), am.ones((4, 5), device=device)
    with pytest.raises(am.InvalidArgument) as caught:
        MISFITS[name](a, b)
    caught.match("2( x|,) 3")
    caught.match("4( x|,) 5")
    assert (a.sum() + b.sum()).item() == 26


def test_out_must_be_a_matrix_of_the_results_dimensions_and_kind(device):
    x = am.ones((1, 3), device=device)
    with pytest.raises(ValueError, match=r"2-D.*\(3,\)"):
        am.exp(x, out=x[0])
    with pytest.raises(ValueError, match=r"1-D.*\(1, 3\)"):
        x.sum(0, out=x)
    with pytest.raises(TypeError, match=r"not ndarray.*from_dlpack"):
        am.exp(x, out=np.ones((1, 3)))
    with pytest.raises(TypeError, match="int64"):
        am.exp(x, out=x.astype(int))


def test_running_out_of_memory_is_survived(device):
    column = am.ones((2_000_000, 1), device=device)
    for make in [lambda: am.empty((2_000_000, 2_000_000), device=device), lambda: column * column.T]:
        with pytest.raises(MemoryError, match=r"\d.*B.* free") as caught:
            make()
        assert isinstance(caught.value, am.OutOfMemory)
    assert_same((column + 1).sum(), np.float64(4_000_000))


def test_every_error_is_also_pythons_own():
    builtins = {am.InvalidArgument: ValueError, am.OutOfRange: IndexError, am.WrongType: TypeError}
    for ours, builtin in (builtins | {am.OutOfMemory: MemoryError}).items():
        assert issubclass(ours, am.Error)
        assert issubclass(ours, builtin)


def test_a_device_is_used_or_is_an_error():
    with pytest.raises(ValueError, match="unknown device 'tpu'"):
        am.zeros(1, device="tpu")
    with pytest.raises(am.Error):
        am.zeros(1, device="cuda:99")
