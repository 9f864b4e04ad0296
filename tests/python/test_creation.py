"""Making matrices, converting them, and Python's protocols."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import anymat as am
from tests.support.matrices import DTYPES, assert_same, sample


@pytest.mark.parametrize("dtype", [None, *DTYPES])
def test_constants(dtype, device):
    for shape in [(), 3, [2, 3], (0, np.int64(2))]:
        assert_same(am.zeros(shape, dtype, device=device), np.zeros(shape, dtype))
        assert_same(am.ones(shape, dtype, device=device), np.ones(shape, dtype))
        assert am.empty(shape, dtype, device=device).shape == np.empty(shape).shape
        for value in [True, 7, 2.5, np.float32(2)]:
            assert_same(am.full(shape, value, dtype, device=device), np.full(shape, value, dtype))
    a = sample((2, 3), "int32")
    x = am.array(a, device=device)
    assert_same(am.zeros_like(x, dtype), np.zeros_like(a, dtype))
    assert_same(am.full_like(x, [1, 2, 3], dtype), np.full_like(a, [1, 2, 3], dtype))
    assert am.ones_like(x).device == device


def test_ranges(device):
    for arguments in [(5,), (2, 9, 3), (1, 0, -0.25), (0,)]:
        assert_same(am.arange(*arguments, device=device), np.arange(*arguments))
    for arguments in [(3,), (2, 4), (3, 4, 2), (4, 3, -1), (2, 2, 5), (2, 2, 0, int)]:
        assert_same(am.eye(*arguments, device=device), np.eye(*arguments))


@pytest.mark.parametrize(
    ("given", "kept"),
    {
        "int8": "int32", "uint16": "int32", "uint32": "int64", "uint64": "int64", "float16": "float32",
        "longdouble": "float64", ">f4": "float32", "longlong": "int64",
    }.items(),
)  # fmt: skip
def test_other_types_are_widened(given, kept, device):
    a = np.arange(6).astype(given)
    assert_same(am.asarray(a, device=device), a.astype(kept))


def test_what_a_matrix_cannot_hold_is_refused():
    for data in [[1j], ["a"], [None]]:
        with pytest.raises(TypeError, match="real numbers"):
            am.asarray(data)
    with pytest.raises(ValueError, match="beyond int64"):
        am.asarray(np.array([2**63], "uint64"))
    with pytest.raises(TypeError, match=r"float16.*use float32"):
        am.zeros(1, "float16")


def test_any_layout_is_read(device):
    a = sample((6, 8))
    packed = np.zeros(4, [("flag", "u1"), ("value", "f8")])["value"]
    packed[:] = a[0, :4]
    for view in [
        a.T,
        a[::-2, 1::3],
        a[:, 2],
        a[:0],
        np.broadcast_to(a[0], (3, 8)),
        packed,
        a.tolist(),
        a[0, 0],
        3,
    ]:
        assert_same(am.asarray(view, device=device), np.asarray(view))
        assert_same(am.asarray(view, "float32", device=device), np.asarray(view, "float32"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_astype_copy_and_to(dtype, device):
    a = sample((3, 4), dtype)
    x = am.array(a, device=device)
    for other in DTYPES:
        assert_same(x.T.astype(other), a.T.astype(other))
    assert x.astype(dtype, copy=False) is x.to(device) is am.asarray(x) is x
    assert_same(x.to("cpu"), a)
    for made in [x.copy(), x.astype(dtype), am.array(x), copy.copy(x), copy.deepcopy(x), np.array(x)]:
        made.fill(0)
    assert_same(x, a)


def test_the_cpu_shares_numpys_memory():
    a = np.zeros((2, 3))
    x = am.asarray(a, device="cpu", copy=False)
    x += 1
    assert (a == 1).all()
    y = x * 2
    a += 5
    assert_same(y, np.full((2, 3), 2.0))
    for view in [y.numpy(), np.asarray(y)]:
        y += 1
        assert view.tolist() == y.tolist()
    am.array(a, device="cpu").fill(0)
    assert (a == 6).all()
    for refused in [[1.0], a.astype("float16")]:
        with pytest.raises(ValueError, match="copy=False"):
            am.asarray(refused, device="cpu", copy=False)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(y, "float32", copy=False)


def test_shared_memory_lives_as_long_as_a_view():
    a = np.arange(5.0)
    alive = weakref.ref(a)
    view = am.asarray(a, device="cpu")[1:].numpy()
    del a
    gc.collect()
    assert alive() is not None
    assert view.tolist() == [1, 2, 3, 4]
    del view
    assert alive() is None


def test_read_only_memory_stays_so():
    a = np.zeros(3)
    a.flags.writeable = False
    x = am.asarray(a, device="cpu")
    assert not x.numpy().flags.writeable
    for write in [lambda: x.fill(1), lambda: am.exp(x, out=x), lambda: am.put(x, [0], 1)]:
        with pytest.raises(ValueError, match="read-only"):
            write()


def test_numbers_lengths_and_iteration(device):
    x = am.array([[2**62 + 1, 0], [1, 4]], device=device)
    assert (x.ndim, x.size, x.nbytes, len(x), x.dtype) == (2, 4, 32, 2, np.int64)
    assert [row.tolist() for row in x] == x.tolist() == [[2**62 + 1, 0], [1, 4]]
    assert x[0, 0].item() == int(x[0, 0]) == 2**62 + 1
    assert (float(x[1, 1]), bool(x[0, 1]), "ab"[x[1, 0]], f"{x[1, 1] / 3:.2f}") == (4.0, False, "b", "1.33")
    assert (x > 0).any().item() is True
    with pytest.raises(ValueError, match=r"\(2, 2\).*any\(\)"):
        bool(x)
    for use in [len, iter]:
        with pytest.raises(TypeError, match="0-D"):
            use(x.sum())


def test_text(device):
    x = am.array([[1.5, 2], [3, 4]], "float32", device=device)
    assert repr(x) == f"Matrix([[1.5, 2. ],\n        [3. , 4. ]], dtype=float32, device='{device}')"
    assert str(x.sum()) == "10.5"
    for shape in [(2000,), (40, 50), (2, 900), (7, 200), (0, 3)]:
        a = sample(shape)
        assert str(am.array(a, device=device)) == str(a)


def test_a_huge_matrix_is_printed_without_a_copy():
    assert "shape=(1000000, 1000000)" in repr(am.asarray(np.broadcast_to(1.0, (10**6, 10**6)), device="cpu"))


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_pickling(protocol, device):
    for dtype in DTYPES:
        for a in [sample((), dtype), sample(3, dtype), sample((3, 4), dtype)]:
            loaded = pickle.loads(pickle.dumps(am.array(a, device=device).T, protocol))
            assert_same(loaded, a.T)
            assert loaded.device == device


def test_a_pickle_loads_without_its_gpu_but_not_from_a_later_format():
    restore, (version, values, _) = am.ones(2, device="cpu").__reduce__()
    with pytest.warns(RuntimeWarning, match="from cuda:99 is loaded on the CPU"):
        assert restore(version, values, "cuda:99").device == "cpu"
    with pytest.raises(am.Error, match="upgrade"):
        restore(version + 1)


def test_copies_have_numpys_layouts(device):
    a = sample((2, 3), "float64")
    x = am.array(a, device=device)
    for change in [lambda y: y.copy(), lambda y: y.astype("float32"), copy.copy, copy.deepcopy]:
        assert change(x.T).strides == change(a.T).strides
    copied = x.T.copy()
    copied.reshape(-1)[:] = 0
    assert_same(copied, np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int32", value) for value in [2**31, -(2**31) - 1, 3e10, np.nan]]
    + [("int64", value) for value in [2**63, -1e19, np.inf]],
)
def test_numbers_that_do_not_fit_an_integer_type_are_refused(dtype, value, device):
    x = am.zeros(2, dtype, device=device)
    for key in [0, slice(None), [1], x == 0]:
        with pytest.raises(am.InvalidArgument, match=f"does not fit {dtype}"):
            x[key] = value
    with pytest.raises(am.InvalidArgument, match=f"does not fit {dtype}"):
        am.full(2, value, dtype, device=device)
    with pytest.raises((OverflowError, ValueError)):
        x[:] = [value, 1]
    for source in [value, [value]]:
        with pytest.raises((OverflowError, ValueError)):
            am.array(source, dtype, device=device)
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_extreme_integers_fit(dtype, device):
    limits, x = np.iinfo(dtype), am.zeros(4, dtype, device=device)
    x[0], x[1], x[2], x[3] = limits.min, limits.max, float(limits.min), 2**31 - 0.5
    assert x.tolist() == [limits.min, limits.max, limits.min, 2**31 - 1]


def test_round_and_in(device):
    x = am.array([[1.0, 2.126], [3.0, 4.0]], device=device)
    assert (round(x.sum(), 2), repr(round(x.sum()))) == (10.13, "10")
    assert [value in x for value in [1.0, 4, 5, None, "a"]] == [True, True, False, False, False]
