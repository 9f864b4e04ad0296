"""Slices, shapes, T, the transposition flag, gathers and scatters."""

import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cudamat_checks import assert_close, assert_equal, normal, raises_code, shapes


def test_a_slice_writes_through_and_keeps_its_root(cm):
    a = normal((3, 8))
    matrix = cm.CUDAMatrix(a)
    inner = matrix.slice(first_col=2, last_col=7).get_col_slice(1, 3)
    assert type(inner) is cm.CUDAMatrix and inner.sliceof is matrix
    assert not hasattr(matrix, "sliceof") and not hasattr(inner, "numpy_array")
    inner.assign(5).free_device_memory()
    del matrix
    a[:, 3:5] = 5
    assert_equal(inner.sliceof, a)
    assert_equal(inner, a[:, 3:5])


@pytest.mark.parametrize("shape", [(6, 1), (1, 6)])
def test_a_vectors_slice_counts_elements(cm, shape):
    vector = cm.CUDAMatrix(np.arange(6).reshape(shape))
    part = vector.slice(2, 5, include_host=True)
    assert part.shape == tuple(min(side, 3) for side in shape)
    assert part.mult(10).asarray().ravel().tolist() == [20, 30, 40]
    assert vector.numpy_array.ravel().tolist() == [0, 1, 20, 30, 40, 5]


def test_a_slice_may_share_the_host_copy(cm):
    matrix = cm.CUDAMatrix(np.zeros((2, 3)))
    part = matrix.slice(1, 3, True)
    matrix.numpy_array[:] = 7
    part.copy_to_device()
    assert_equal(matrix, [[0, 7, 7], [0, 7, 7]])


@pytest.mark.parametrize("span", [(2, 2), (3, 1), (-1, 2), (0, 5)])
def test_empty_and_outlying_spans_raise(cm, span):
    matrix = cm.empty((4, 4))
    for call in (matrix.slice, matrix.get_col_slice, matrix.get_row_slice):
        with raises_code(-1, f"{span[0]}:{span[1]} is empty or not within 0:4"):
            call(*span)


def test_columns_and_rows_are_copied_out_and_in(cm):
    a = normal((5, 6))
    matrix, columns, rows = cm.CUDAMatrix(a), cm.empty((5, 2)), cm.empty((2, 6))
    assert matrix.get_col_slice(1, 3, target=columns) is columns
    assert matrix.get_row_slice(start=3, end=5, target=rows) is rows
    matrix.get_row_slice(0, 2).assign(0)
    assert matrix.set_col_slice(first_col=4, last_col=6, mat=columns) is matrix
    assert matrix.set_row_slice(start=0, end=2, mat=rows) is matrix
    expected = a.copy()
    expected[:, 4:], expected[:2] = a[:, 1:3], a[3:]
    assert_equal(matrix, expected)
    with raises_code(-1, "mat is 2 x 6, but must be 3 x 6"):
        matrix.set_row_slice(0, 3, rows)
    with raises_code(-1, "target is 5 x 2, but must be 5 x 1"):
        matrix.get_col_slice(0, 1, columns)


def test_overlapping_slices_are_read_before_they_are_written(cm):
    a = normal((40, 50))
    matrix = cm.CUDAMatrix(a)
    matrix.slice(1, 50).add(matrix.slice(0, 49))
    a[:, 1:] += a[:, :-1]
    assert_close(matrix, a)


def test_reshape_changes_this_object_its_t_and_its_host_copy(cm):
    a = normal((4, 6))
    matrix = cm.CUDAMatrix(a)
    host, view, part = matrix.numpy_array, matrix.T, matrix.slice(0, 3)
    view.copy_to_host()
    assert matrix.reshape(shape=[8, 3]) is matrix
    assert (matrix.numpy_array.shape, part.shape) == ((8, 3), (4, 3))
    assert np.shares_memory(host, matrix.numpy_array)
    assert_equal(matrix, a.reshape((8, 3), order="F"))
    assert_equal(view, a.reshape((8, 3), order="F").T)
    assert_equal(part.reshape((2, 6)), a[:, :3].reshape((2, 6), order="F"))
    for shape in [(5, 5), (24, 0), (-1, 3), (2**62 + 6, 4)]:
        with raises_code(-1):
            matrix.reshape(shape)
    with raises_code(-4, "copy"):
        view.reshape((4, 6))


def test_pending_work_keeps_the_shape_it_was_given(cm):
    a, row = normal((4, 6)), normal((1, 6))
    matrix = (
        cm.CUDAMatrix(a).add_row_vec(cm.CUDAMatrix(row)).reshape((6, 4)).add_col_vec(cm.CUDAMatrix(row.T))
    )
    assert_close(matrix, (a + row).reshape((6, 4), order="F") + row.T, size=8)


@given(shape=shapes)
def test_transpose_copies(cm, shape):
    a = normal(shape)
    matrix, target = cm.CUDAMatrix(a), cm.empty(shape[::-1])
    new = matrix.transpose()
    assert matrix.transpose(target=target) is target
    matrix.assign(0)
    assert_equal(new, a.T)
    assert_equal(target, a.T)


def test_t_is_a_full_view(cm):
    a = normal((3, 5))
    matrix = cm.CUDAMatrix(a)
    view = matrix.T
    assert type(view) is cm.TransposedCUDAMatrix and view is matrix.T and type(view.T) is cm.CUDAMatrix
    assert view.shape == (5, 3)
    assert_close(cm.exp(view, cm.empty((5, 3))), np.exp(a.T))
    assert_equal(cm.CUDAMatrix(a.T).add_mult(view), 2 * a.T)
    assert_equal(view.copy().reshape((15, 1)), a.reshape(15, 1))
    view.slice(1, 2).assign(0)
    view.mult_by_row(cm.CUDAMatrix([[2, 3, 4]]))
    assert_equal(matrix, a * [[2], [0], [4]])
    assert_equal(view.T, a * [[2], [0], [4]])


def test_a_matrix_may_be_overwritten_by_its_own_transpose(cm):
    a = normal((70, 70))
    matrix = cm.CUDAMatrix(a)
    assert_equal(matrix.transpose(matrix), a.T)
    assert_equal(matrix.add(matrix.T), a + a.T)


def test_t_makes_no_cycle_and_outlives_its_matrix(cm):
    matrix = cm.CUDAMatrix([[1, 2]])
    view, reference = matrix.T, weakref.ref(matrix)
    del matrix
    assert reference() is None
    assert_equal(view, [[1], [2]])


def test_a_flagged_matrix_shows_its_stored_form(cm):
    a = normal((3, 5))
    flagged, other = cm.CUDAMatrix(a), cm.CUDAMatrix(a)
    assert flagged.set_trans(is_trans=True) is None
    assert_equal(flagged, a)
    for call in (flagged.add, flagged.less_than, flagged.add_mult, lambda matrix: cm.vdot(matrix, flagged)):
        with raises_code(-7, "Incompatible transposedness"):
            call(other)
    for call in (
        lambda: flagged.slice(0, 1),
        lambda: flagged.get_row_slice(0, 1),
        lambda: flagged.add_col_vec(cm.empty((3, 1))),
        lambda: flagged.max(0),
        lambda: flagged.argmin(1),
    ):
        with raises_code(-5, "transposed"):
            call()
    other.set_trans(1)
    flagged.add(other).set_trans(False)
    assert_equal(flagged.slice(0, 2), 2 * a[:, :2])


@given(indices=st.lists(st.integers(-9, 8), max_size=40), as_matrix=st.booleans())
def test_columns_are_gathered_and_scattered(cm, indices, as_matrix):
    a, values, places = normal((5, 9)), normal((5, len(indices)), 1), np.array(indices, np.int32)
    given_indices = cm.CUDAMatrix([places + 0.9 * np.sign(places)]) if as_matrix else places
    matrix, target = cm.CUDAMatrix(a), cm.empty(values.shape)
    assert matrix.select_columns(indices=given_indices, target=target) is target
    assert_equal(target, a[:, places])
    assert matrix.set_selected_columns(indices=given_indices, source=cm.CUDAMatrix(values)) is matrix
    a[:, places] = values
    assert_equal(matrix, a)


@pytest.mark.parametrize("index", [3, -4, 1e30, np.inf, np.nan])
def test_a_bad_index_gathers_nan_and_scatters_nothing(cm, index):
    matrix, indices = cm.CUDAMatrix([[1, 2, 3]]), cm.CUDAMatrix([[1, index]])
    assert_equal(matrix.select_columns(indices, cm.empty((1, 2))), [[2, np.nan]])
    with raises_code(-6, "set_selected_columns"):
        matrix.set_selected_columns(indices, cm.CUDAMatrix([[8, 9]]))
    assert_equal(matrix, [[1, 2, 3]])


def test_gathers_and_scatters_check_shapes(cm):
    matrix = cm.empty((3, 4))
    for call in (matrix.select_columns, matrix.set_selected_columns):
        with raises_code(-1, "is 3 x 1, but must be 3 x 2"):
            call([0, 1], cm.empty((3, 1)))
        with raises_code(-1, "indices is 2 x 2, but must be 1 x 4"):
            call(cm.empty((2, 2)), cm.empty((3, 4)))


def test_integer_arrays_reach_columns_that_float32_cannot_name(cm):
    odd = 2**24 + 1
    row = cm.empty((1, odd + 1)).assign(0).set_selected_columns(np.array([odd]), cm.CUDAMatrix([[7]]))
    assert_equal(row.select_columns(np.arange(odd - 1, odd + 1), cm.empty((1, 2))), [[0, 7]])
