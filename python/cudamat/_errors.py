"""cudamat's one exception, and its error codes."""

import ctypes
import os

from cudamat import _native

CUDA_ERROR = -3
# cudamat's own words start each message, since programs search for them.
HEADINGS = {
    -1: "Incompatible matrix dimensions.",
    -2: "CUBLAS error.",
    CUDA_ERROR: "CUDA error:",
    -4: "Operation not supported on views.",
    -5: "Operation not supported on transposed matrices.",
    -7: "Incompatible transposedness.",
    -8: "Matrix is not in device memory.",
    -9: "Operation not supported.",
    -10: "Cannot open file",
    -11: "Cannot parse file",
}

_last_cuda_error = "no error"


class CUDAMatException(Exception):  # noqa: N818
    """A call failed. `code` is cudamat's number for the cause."""

    code: int = -6


def generate_exception(err_code: int, **kwargs: object) -> CUDAMatException:
    """The exception for an error code. A `detail` or a `filepath` goes into its message."""
    global _last_cuda_error
    detail = str(kwargs.get("detail", ""))
    if err_code == CUDA_ERROR:
        detail = _last_cuda_error = detail or _last_cuda_error
    path = f"'{kwargs['filepath']}'" if "filepath" in kwargs else ""
    message = " ".join(filter(None, [HEADINGS.get(err_code), path, detail]))
    exception = CUDAMatException(message or f"cudamat failed with error code {err_code}.")
    exception.code = err_code
    return exception


def get_last_cuda_error() -> str:
    """What the GPU last failed with, or "no error"."""
    return _last_cuda_error


def get_last_clib_error() -> str:
    """The C library's words for the last errno that ctypes kept."""
    return os.strerror(ctypes.get_errno())


_native.set_exception_factory(generate_exception)
