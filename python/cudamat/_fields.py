"""The fields of cudamat's C structure, which array wrappers and ctypes extensions reach into."""

from __future__ import annotations

import ctypes as ct
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from cudamat._matrix import CUDAMatrix

FloatPointer = ct.POINTER(ct.c_float)


class Structure(ct.Structure):
    _fields_ = [
        ("data_host", FloatPointer),
        ("data_device", FloatPointer),
        ("on_device", ct.c_int),
        ("on_host", ct.c_int),
        ("size", ct.c_int * 2),
        ("is_trans", ct.c_int),
        ("owns_data", ct.c_int),
    ]


class Fields:
    """A matrix's `mat`. Each field is read from the matrix, or written to it, when it is used."""

    __slots__ = ("_is_t", "_matrix")

    def __init__(self, matrix: CUDAMatrix, is_t: bool) -> None:
        self._matrix, self._is_t = matrix, is_t

    @property
    def size(self) -> tuple[int, int]:
        """The shape in which the elements are stored."""
        return self._matrix.shape[::-1] if self._is_t else self._matrix.shape

    @property
    def on_device(self) -> int:
        return int(self._matrix._on_device)

    @property
    def owns_data(self) -> int:
        return int(not self._matrix._is_view)

    @property
    def is_trans(self) -> int:
        return int(self._is_t != self._matrix._flagged)

    @is_trans.setter
    def is_trans(self, value: int) -> None:
        self._matrix.set_trans(self._is_t != bool(value))

    @property
    def on_host(self) -> int:
        return int(hasattr(self._matrix, "numpy_array"))

    @on_host.setter
    def on_host(self, value: int) -> None:
        if self.on_host and not value:
            del self._matrix.numpy_array

    @property
    def data_host(self) -> Any:
        return self._matrix.numpy_array.ctypes.data_as(FloatPointer) if self.on_host else FloatPointer()

    @data_host.setter
    def data_host(self, pointer: Any) -> None:
        # A pointer to numpy_array must not replace it: the array may be all that keeps the memory alive.
        if address(pointer) != address(self.data_host):
            floats = ct.cast(pointer, FloatPointer)
            self._matrix.numpy_array = np.ctypeslib.as_array(floats, self._matrix.shape[::-1]).view("f").T

    @property
    def data_device(self) -> Any:
        """Hands the memory to outside code for good, so that work on it is no longer fused."""
        return ct.cast(self._matrix._share(self._is_t) if self.on_device else 0, FloatPointer)

    def structure(self) -> Structure:
        """The fields as they are now, laid out for C."""
        return Structure(*(getattr(self, field[0]) for field in Structure._fields_))


def address(pointer: Any) -> int | None:
    return ct.cast(pointer, ct.c_void_p).value
