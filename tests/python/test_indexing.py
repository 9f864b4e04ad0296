"""Indexing, assignment and other views against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import anymat as am
from tests.support.matrices import DTYPES, assert_same, sample

SHAPES = arrays.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=6)
MASK = sample((4, 5), "bool")
KEYS = {
    "rows": [2, -1, 0],
    "columns": (slice(None), np.array([4, -5, 1], "int16")),
    "columns of a slice": (slice(None, None, -2), [3, 0]),
    "part of a row": (1, [3, 0]),
    "part of a column": ([3, 0], -2),
    "after an ellipsis": (..., [1, 2]),
    "with a new axis": (None, [1, 2], 0),
    "parted by a new axis": (0, None, [1, 2]),
    "pairs": ([0, -1, 2], [4, 0, -2]),
    "outer pairs": np.ix_([0, 3], [1, 2, 4]),
    "a grid in a row": (2, np.array([[0, 1], [4, 3]])),
    "nothing": [],
    "mask": MASK,
    "empty mask": np.zeros((4, 5), bool),
    "mask of rows": MASK[:, 0],
    "mask of columns": (slice(None), MASK[0]),
    "mask in a row": (1, MASK[0]),
    "mask and integers": ([True, False, True, False], [1, 2]),
    "NumPy's integers": (np.int64(1), np.array(2)),
}


@settings(max_examples=300)
@given(data=st.data(), shape=SHAPES)
def test_basic_keys_give_views(device, data, shape):
    key = data.draw(arrays.basic_indices(shape, max_dims=2, allow_newaxis=True))
    a = sample(shape)
    x = am.array(a, device=device)
    part, expected = x[key], a[key]
    assert_same(part, expected)
    x[key] = a[key] = sample(expected.shape, seed=1)
    assert_same(x, a)
    # A view has changed with it, and a single element has not.
    assert_same(part, expected)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("name", KEYS)
def test_index_arrays_and_masks(name, turned, device):
    key = KEYS[name]
    items = key if isinstance(key, tuple) else (key,)
    as_matrices = tuple(am.array(k, device=device) if isinstance(k, list | np.ndarray) else k for k in items)
    for dtype in ["float32", "int64"]:
        a = sample((5, 4), dtype).T if turned else sample((4, 5), dtype)
        x = am.array(a.T, device=device).T if turned else am.array(a, device=device)
        for ours in [key, as_matrices]:
            assert_same(x[ours], a[key])
            for value in [2.5, sample(a[key].shape), sample(a[key].shape[-1:], seed=1)]:
                x[ours] = a[key] = value
                assert_same(x, a)
            x[ours] += 1
            a[key] += 1
            assert_same(x, a)


def test_assignment_of_overlapping_parts(device):
    a = sample((5, 5))
    x = am.array(a, device=device)
    for m in [a, x]:
        m[1:] = m[:-1]
        m[...] = m.T
        m[::-1, 0] += m[2]
        m[0, 0], m[1, 1] = m[1, 1], m[0, 0]
        m[[1, 0]] = m[:2].copy()
    assert_same(x, a)


def test_take_and_put(device):
    a = sample((4, 5))
    x = am.array(a, device=device)
    for indices, axis in [([3, -1, 3], None), ([[0, 7], [1, 2]], None), ([1, 1], 0), ([4, 0], -1), (2, 1)]:
        expected = a.take(indices, axis)
        assert_same(am.take(x, indices, axis), expected)
        assert_same(x.take(indices, axis, out=am.empty_like(expected, device=device)), expected)
    am.put(x.T, [1, 7, 1], [10, 20, 30])
    np.put(a.T, [1, 7, 1], [10, 20, 30])
    am.put(x, [4], 5, axis=1)
    a[:, 4] = 5
    assert_same(x, a)


@pytest.mark.parametrize(
    "key", [4, -5, (0, 5), (0, 0, 0), [0, 4], (..., [-6]), ([0], [5]), MASK.T, MASK[0], 1.0, (..., ...), True]
)
def test_a_bad_key_raises_and_writes_nothing(key, device):
    x = am.zeros((4, 5), device=device)
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 1
    assert not x.any()


def test_a_third_dimension_is_refused(device):
    x = am.zeros((2, 2), device=device)
    for make in [lambda: x[None], lambda: x[[[0]]], lambda: x.reshape(1, 2, 2), lambda: am.array([[[1]]])]:
        with pytest.raises(ValueError, match="at most 2 dimensions"):
            make()


def test_reshape_transpose_and_diagonal(device):
    a = sample((4, 6))
    x = am.array(a, device=device)
    for m in [a, x]:
        m.reshape(-1, 3)[1] = 1
        m.ravel()[-1] = 2
        m.T.reshape((2, -1))[0] = 3
    assert_same(x, a)
    for view in [
        lambda m: m.T.reshape(-1),
        lambda m: m[0].T,
        lambda m: m[:1, :1].reshape(()),
        lambda m: m.diagonal(),
    ]:
        assert_same(view(x), view(a))
    assert x[::2, ::-1].strides == a[::2, ::-1].strides
    with pytest.raises(ValueError, match="reshape"):
        x.reshape(5, -1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_concatenate(dtype, device):
    a, b = sample((2, 3), dtype), sample((2, 3), "int32", seed=1)
    x = am.array(a, device=device)
    for axis in [0, 1, -1, None]:
        assert_same(am.concatenate([b, x, x], axis), np.concatenate([b, a, a], axis))
    assert_same(am.concatenate((x[0], x[1, :0], x[:, 0])), np.concatenate((a[0], a[:, 0])))
    assert_same(am.concatenate([x[1:], x[:1]], out=x), a[::-1])


def test_transpose_takes_axes_and_diagonal_an_offset(device):
    a = sample((3, 5), "float32")
    x = am.array(a, device=device)
    for axes in [(1, 0), (0, 1), (-1, -2), ((1, 0),), ([0, 1],), (None,)]:
        assert_same(x.transpose(*axes), a.transpose(*axes))
    assert_same(am.transpose(x, (0, 1)), a)
    assert_same(x[0].transpose(0), a[0])
    for axes in [(0, 0), (0,), (0, 2), (0, 1, 2)]:
        with pytest.raises(am.InvalidArgument, match="transpose"):
            x.transpose(*axes)
    for offset in range(-6, 7):
        assert_same(x.diagonal(offset), a.diagonal(offset))
        assert_same(x.T.diagonal(offset), a.T.diagonal(offset))
