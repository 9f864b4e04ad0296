"""Starting and stopping. The engine starts on demand, so a program may call these in any order, or never."""

import anymat
from cudamat import _native
from cudamat._errors import CUDA_ERROR, generate_exception
from cudamat._matrix import CUDAMatrix


def cublas_init(max_ones: int = 262144) -> None:
    """Starts the device, and makes CUDAMatrix.ones, a column of `max_ones` ones. Sums do not need it."""
    CUDAMatrix.ones = _native.empty((max_ones, 1)).assign(1.0)


def check_ones_matrix(min_size: int) -> None:
    """Makes CUDAMatrix.ones at least this long."""
    if not hasattr(CUDAMatrix, "ones") or CUDAMatrix.ones.shape[0] < min_size:
        cublas_init(min_size)


def cuda_set_device(dev_id: int | str) -> None:
    """Chooses where new matrices go: a GPU by its number, or a device by its name, such as "cpu".

    Where no GPU works, a number gives a warning and the CPU.
    """
    _native.cuda_set_device(dev_id)
    if hasattr(CUDAMatrix, "ones"):
        cublas_init(CUDAMatrix.ones.shape[0])


def cuda_sync_threads() -> None:
    """Waits for all work."""
    try:
        anymat.synchronize()
    except anymat.Error as error:
        raise generate_exception(CUDA_ERROR, detail=error) from error


def cublas_shutdown() -> None:
    """Waits for all work. Matrices stay usable."""
    cuda_sync_threads()


init = cublas_init
shutdown = cublas_shutdown
