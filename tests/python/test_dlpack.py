"""DLPack in both directions, with NumPy, PyTorch and CuPy."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import anymat as am
from tests.support.matrices import DTYPES, assert_same, sample

VIEWS = [lambda m: m, lambda m: m.T, lambda m: m[1::2, 2:], lambda m: m[:, 1], lambda m: m[1, 1, ...]]


class OldProducer:
    """Knows nothing of versions, so its capsules are of the first kind."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("wrap", [lambda array: array, OldProducer], ids=["versioned", "legacy"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_shares_memory_both_ways(dtype, wrap):
    for view in [*VIEWS, lambda m: m[::-1, ::-2], lambda m: m[:0]]:
        a = view(sample((4, 5), dtype))
        x = am.from_dlpack(wrap(a))
        assert_same(x, a)
        back = np.from_dlpack(wrap(x))
        x.fill(1)
        assert back.shape == a.shape
        assert (a == 1).all()
        assert (back == 1).all()


def test_a_matrix_is_its_own_producer(device):
    x = am.ones((3, 4), device=device) * 2
    assert x.__dlpack_device__() == ((1, 0) if device == "cpu" else (2, int(device[5:])))
    am.from_dlpack(x[1:]).fill(5)
    am.asarray(OldProducer(x.T), device=device)[0] = 7
    am.from_dlpack(x, copy=True).fill(0)
    assert x.tolist() == [[7, 2, 2, 2], [7, 5, 5, 5], [7, 5, 5, 5]]


def test_a_copy_on_the_host_can_be_asked_for(device):
    x = am.arange(4, device=device)
    np.from_dlpack(x, device="cpu", copy=True)[:] = 9
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2, 3]
    if device != "cpu":
        with pytest.raises(BufferError, match="copy=False"):
            x.__dlpack__(dl_device=(1, 0), copy=False)


def test_byte_offset_and_missing_strides_are_honoured():
    class Tensor(ctypes.Structure):
        _fields_ = [
            *[("data", ctypes.c_size_t), ("device_ndim_and_type", ctypes.c_int32 * 4)],
            *[("shape", ctypes.c_void_p), ("strides", ctypes.c_void_p), ("byte_offset", ctypes.c_uint64)],
        ]

    class Producer(OldProducer):
        def __dlpack__(self, stream=None):
            capsule = super().__dlpack__(stream)
            signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = Tensor.from_address(
                signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            )
            tensor.data, tensor.byte_offset, tensor.strides = tensor.data - 16, tensor.byte_offset + 16, None
            return capsule

    a = sample((3, 4))
    assert_same(am.from_dlpack(Producer(a)), a)


def test_read_only_memory():
    x = am.from_dlpack(np.broadcast_to(np.arange(3.0), (1, 3)))
    with pytest.raises(ValueError, match="read-only"):
        x.fill(0)
    assert not np.from_dlpack(x).flags.writeable
    assert np.from_dlpack(x, copy=True).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()


def test_memory_is_released_with_its_last_user():
    a = np.ones(3)
    alive = weakref.ref(a)
    x = am.from_dlpack(a)
    users = [x.__dlpack__(), x.__dlpack__(max_version=(1, 0)), np.from_dlpack(x)]
    del a, x
    while users:
        gc.collect()
        assert alive() is not None
        users.pop()
    assert alive() is None


def test_other_types_are_widened_by_a_copy():
    a = np.arange(3, dtype="uint8")
    assert_same(am.from_dlpack(a), a.astype("int32"))
    with pytest.raises(ValueError, match="copy=False"):
        am.from_dlpack(a, copy=False)


def test_bad_streams_and_devices(device):
    x = am.ones(2, device=device)
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=0)
    with pytest.raises(BufferError, match="neither"):
        x.__dlpack__(dl_device=(10, 0))


class Torch:
    def __init__(self, device):
        self.module, self.device = pytest.importorskip("torch"), device
        if device != "cpu" and not self.module.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")

    def array(self, values):
        return self.module.tensor(values, device=self.device)

    def on_new_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream(self.device))


class CuPy:
    def __init__(self, device):
        if device != "cuda:0":
            pytest.skip("CuPy works on the first GPU")
        self.module = pytest.importorskip("cupy")

    def array(self, values):
        return self.module.array(values)

    def on_new_stream(self):
        return self.module.cuda.Stream(non_blocking=True)


@pytest.fixture(params=[Torch, CuPy])
def peer(request, device):
    return request.param(device)


@pytest.fixture
def gpu_peer(peer, device):
    if device == "cpu":
        pytest.skip("only a GPU has streams")
    return peer


@pytest.mark.parametrize("dtype", DTYPES)
def test_peers_share_memory_both_ways(peer, dtype, device):
    for view in VIEWS:
        a = sample((4, 5), dtype)
        theirs, ours = peer.array(a), am.array(a, device=device)
        imported, exported = am.from_dlpack(view(theirs)), peer.module.from_dlpack(view(ours))
        assert imported.device == device
        assert imported.tolist() == exported.tolist() == view(a).tolist()
        imported[...] = exported[...] = view(a)[...] = True
        assert theirs.tolist() == ours.tolist() == a.tolist()


def test_a_peers_arrays_are_operands_and_are_widened(peer, device):
    a = np.arange(4, dtype="float16")
    assert_same(am.from_dlpack(peer.array(a)), a.astype("float32"))
    assert_same(am.ones(4, device=device) + peer.array(a.astype(float)), a.astype(float) + 1)


# Each product takes milliseconds, so a stream that did not wait would see the zeros from before.
SIDE, PRODUCTS = 4096, 8


def test_an_import_waits_for_the_producers_stream(gpu_peer, device):
    for _ in range(2):  # The first time, compiling hides a race.
        with gpu_peer.on_new_stream():
            ones = gpu_peer.array(np.ones((SIDE, SIDE), "float32"))
            total = ones[0] * 0
            for _ in range(PRODUCTS):
                total += (ones @ ones)[0]
            x = am.from_dlpack(total)
        assert (x.device, x.min().item()) == (device, SIDE * PRODUCTS)


def test_an_export_makes_the_consumers_stream_wait(gpu_peer, device):
    ones = am.ones((SIDE, SIDE), "float32", device=device)
    stream = gpu_peer.on_new_stream()
    for count in [PRODUCTS, PRODUCTS + 1]:  # The first time, compiling hides a race.
        total = am.zeros(SIDE, "float32", device=device)
        for _ in range(count):
            total += (ones @ ones)[0]
        with stream:
            assert gpu_peer.module.from_dlpack(total).min().item() == SIDE * count
