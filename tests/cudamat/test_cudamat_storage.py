"""Construction, the host copy, and what array wrappers reach into."""

import copy
import ctypes
import gc
import inspect
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.cudamat_checks import assert_equal, normal, raises_code


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32, ">f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("copy_on_host", [True, False])
def test_any_real_array_is_converted(cm, dtype, order, copy_on_host):
    array = np.arange(6).reshape(2, 3).astype(dtype, order=order)
    matrix = cm.CUDAMatrix(array=array, copy_on_host=copy_on_host)
    assert (matrix.numpy_array is array) == (not copy_on_host and dtype is np.float32 and order == "F")
    assert matrix.numpy_array.flags.f_contiguous and matrix.shape == (2, 3)
    assert_equal(matrix, array)


def test_memmaps_lists_and_vectors_work(cm, tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3, dtype=np.float32, order="F"))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    assert_equal(cm.CUDAMatrix(mapped, copy_on_host=False).copy(), np.eye(3))
    assert_equal(cm.CUDAMatrix([[1, 2], [3, 4]]), [[1, 2], [3, 4]])
    assert_equal(cm.CUDAMatrix(np.arange(3)), [[0], [1], [2]])


def test_what_is_no_matrix_is_explained(cm):
    with raises_code(-1, r"shape \(2, 2, 2\)"):
        cm.CUDAMatrix(np.zeros((2, 2, 2)))
    with pytest.raises(ValueError, match=r"real numbers.*complex128"):
        cm.CUDAMatrix(np.zeros((2, 2), complex))
    with raises_code(-1, "no matrix is 2 x -1"):
        cm.empty((2, -1))
    for shape in (5, (5,), (1, 2, 3)):
        with pytest.raises(TypeError, match="shape must be a pair"):
            cm.empty(shape)


def test_reformat(cm):
    array = cm.reformat(np.eye(2, 3))
    assert (array.dtype, array.flags.f_contiguous) == (np.float32, True)
    assert cm.reformat(array, copy=False) is array and cm.reformat(array) is not array


def test_host_and_device_copies_are_separate(cm):
    host = np.ones((2, 3), np.float32, order="F")
    matrix = cm.CUDAMatrix(host, copy_on_host=False)
    host[:] = 5
    matrix.add(1)
    cm.cuda_sync_threads()
    assert np.all(host == 5)
    assert matrix.copy_to_host() is None and np.all(host == 2)
    host[:] = 7
    assert matrix.copy_to_device() is None
    host[:] = 0
    assert matrix.asarray() is host and np.all(host == 7)


def test_an_empty_matrix_has_no_host_copy_until_a_download(cm):
    matrix = cm.empty(shape=[np.int64(2), 3])
    assert not hasattr(matrix, "numpy_array")
    with raises_code(-6, "no host copy"):
        matrix.copy_to_device()
    assert matrix.assign(val=1).asarray() is matrix.numpy_array
    assert matrix.numpy_array.flags.f_contiguous
    matrix.numpy_array = np.zeros((3, 2), np.float32)
    with raises_code(-1, "numpy_array is 3 x 2, but must be 2 x 3"):
        matrix.copy_to_host()


def test_device_memory_comes_with_an_upload_and_may_be_freed(cm):
    matrix = cm.CUDAMatrix([[1, 2, 3, 4]], copy_to_device=False).reshape((2, 2))
    for _ in range(2):
        for call in (matrix.asarray, matrix.T.copy, matrix.apply_tanh, cm.empty((2, 2)).add):
            with raises_code(-8, "not in device memory.*copy_to_device"):
                call(*([matrix] if call.__name__ == "add" else []))
        matrix.copy_to_device()
        assert_equal(matrix.T, [[1, 2], [3, 4]])
        part = matrix.slice(0, 1)
        assert matrix.free_device_memory() is None
        assert_equal(part, [[1], [2]])


def test_copy_may_include_the_host_copy(cm):
    matrix = cm.CUDAMatrix(normal((2, 3))).assign(1)
    plain, full = matrix.copy(), matrix.copy(include_host=True)
    matrix.assign(2).copy_to_host()
    assert not hasattr(plain, "numpy_array")
    np.testing.assert_array_equal(full.numpy_array, normal((2, 3)))
    assert_equal(full, np.ones((2, 3)))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda matrix: pickle.loads(pickle.dumps(matrix))])
def test_pickling_keeps_the_devices_elements(cm, duplicate):
    matrix = cm.CUDAMatrix([[1, 2, 3]]).mult(2)
    matrix.name = "weights"
    assert_equal(duplicate(matrix.T), [[2], [4], [6]])
    matrix.set_trans(True)
    twin = duplicate(matrix)
    assert (twin.name, twin.mat.is_trans, matrix.numpy_array.tolist()) == ("weights", 1, [[1, 2, 3]])
    assert_equal(twin, [[2, 4, 6]])
    matrix.free_device_memory()
    assert duplicate(matrix).mat.on_device == 0


def test_a_matrix_is_an_ordinary_object(cm):
    class Layer(cm.CUDAMatrix):
        pass

    matrix = Layer(np.zeros((0, 2)))
    assert matrix and {matrix: 1}[matrix] and matrix != matrix.copy() and matrix.add(matrix) is matrix
    assert repr(matrix) == "<Layer 0 x 2>"
    with pytest.raises(AttributeError):
        matrix.shape = (2, 0)
    matrix.first = matrix.slice(0, 1)
    reference = weakref.ref(matrix)
    del matrix
    gc.collect()
    assert reference() is None


def test_calls_leak_no_references(cm):
    matrix, target = cm.CUDAMatrix(np.ones((2, 2))), cm.empty((2, 2))
    watched = [matrix, target, matrix.T, matrix.numpy_array, cm.CUDAMatrix, cm.TransposedCUDAMatrix]
    gc.collect()
    before = list(map(sys.getrefcount, watched))
    for _ in range(100):
        cm.dot(matrix.T, matrix.add(0, target=target), target).slice(0, 1).T.copy()
        matrix.slice(0, 1, include_host=True).asarray()
        with raises_code(-1):
            matrix.sum(0, target)
    gc.collect()
    assert list(map(sys.getrefcount, watched)) == before


def test_arguments_are_matched_as_in_python(cm):
    matrix = cm.empty((1, 1)).assign(1)
    assert str(inspect.signature(cm.dot)) == "(m1, m2, target=None, beta=0.0, alpha=1.0)"
    assert str(inspect.signature(matrix.add)) == "(val, target=None)"
    assert_equal(cm.CUDAMatrix.add(matrix, **{"VAL".lower(): 2}), [[3]])
    for call, message in [
        (lambda: matrix.add(), "needs the argument 'val'"),
        (lambda: matrix.add(1, None, 2), "at most 2 arguments"),
        (lambda: matrix.add(1, val=1), "'val' twice"),
        (lambda: matrix.add(1, out=matrix), "no argument 'out'"),
        (lambda: matrix.add(1, np.ones((1, 1))), "target must be a CUDAMatrix, not this .*ndarray"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()


def test_a_wrapper_attaches_its_own_host_buffer(cm):
    matrix = cm.empty((6, 1))
    assert (matrix.mat.on_host, bool(matrix.mat.data_host)) == (0, False)
    matrix.numpy_array = np.empty((matrix.mat.size[0], matrix.mat.size[1]), np.float32, order="F")
    matrix.mat.data_host = matrix.numpy_array.ctypes.data_as(cm.ct.POINTER(cm.ct.c_float))
    matrix.mat.on_host = 1
    assert matrix.numpy_array.flags.owndata
    matrix.numpy_array[:, 0] = range(6)
    matrix.copy_to_device()
    assert_equal(matrix.reshape((2, 3)).mult(2), [[0, 4, 8], [2, 6, 10]])

    floats = (ctypes.c_float * 6)()
    matrix.mat.data_host = floats
    matrix.copy_to_host()
    assert list(floats) == [0, 2, 4, 6, 8, 10]
    matrix.mat.on_host = 0
    assert not hasattr(matrix, "numpy_array")


def test_the_structures_fields(cm, device):
    def fields(mat):
        return tuple(mat.size), mat.on_device, mat.on_host, mat.is_trans, mat.owns_data

    def address(matrix):
        return ctypes.cast(matrix.mat.data_device, ctypes.c_void_p).value

    matrix = cm.CUDAMatrix([[1, 2, 3], [4, 5, 6]]).mult(2)
    part = matrix.slice(1, 3)
    assert fields(matrix.mat) == fields(matrix.p_mat.contents) == (matrix.size, 1, 1, 0, 1)
    assert fields(matrix.T.mat) == ((2, 3), 1, 0, 1, 0)
    assert fields(part.mat) == ((2, 2), 1, 0, 0, 0)
    assert address(part) - 8 == address(matrix) == address(matrix.T)
    if device == "cpu":
        assert matrix.mat.data_device[:6] == [2, 8, 4, 10, 6, 12]
    matrix.mat.is_trans = 1
    assert matrix.sum(0).shape == (1, 2)
    with raises_code(-4):
        address(matrix.T.slice(0, 1))


def test_threads_share_the_engine(cm):
    def count(step):
        matrix = cm.empty((300, 300)).assign(0)
        for _ in range(100):
            matrix.add(step).reshape(matrix.shape[::-1])
        return matrix.manhattan_norm()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [100 * 300 * 300 * step for step in range(4)]
