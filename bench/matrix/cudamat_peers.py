"""NumPy, CuPy and PyTorch dressed as cudamat: call for call, and in place."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from bench.matrix.workload import Array


class OnNumPy:
    xp: Any = np
    random: Any = np.random.default_rng(0)

    def __init__(self, array: Any) -> None:
        self.a = array

    @classmethod
    def upload(cls, array: Array) -> Any:
        return cls(cls.xp.asarray(array.copy()))

    def asarray(self) -> Any:
        return self.a.copy()

    @property
    def T(self) -> Any:  # noqa: N802
        return type(self)(self.a.T)

    def call(self, function: Any, other: Any, target: Any) -> Any:
        target = target or self
        function(self.a, getattr(other, "a", other), out=target.a)
        return target

    def add(self, other: Any, target: Any = None) -> Any:
        return self.call(self.xp.add, other, target)

    def mult(self, other: Any, target: Any = None) -> Any:
        return self.call(self.xp.multiply, other, target)

    def less_than(self, other: Any, target: Any = None) -> Any:
        return self.call(self.xp.less, other, target)

    def greater_than(self, other: Any, target: Any = None) -> Any:
        return self.call(self.xp.greater, other, target)

    def dot(self, other: Any, target: Any) -> Any:
        return self.call(self.xp.matmul, other, target)

    add_col_vec, mult_by_row = add, mult

    def assign(self, other: Any) -> None:
        self.a[...] = other.a

    def sum(self, axis: int, target: Any) -> Any:
        self.xp.sum(self.a, axis=axis, keepdims=True, out=target.a)
        return target

    def sqrt(self, target: Any) -> Any:
        self.xp.sqrt(self.a, out=target.a)
        return target

    def reciprocal(self, target: Any) -> Any:
        self.xp.reciprocal(self.a, out=target.a)
        return target

    def add_sums(self, other: Any, axis: int, mult: float) -> Any:
        return self.add_mult(type(self)(other.a.sum(axis=axis, keepdims=True)), mult)

    def add_col_mult(self, vector: Any, mult: float) -> Any:
        return self.add_mult(vector, mult)

    def add_mult(self, other: Any, alpha: float) -> Any:
        self.a += alpha * other.a
        return self

    def add_dot(self, left: Any, right: Any, mult: float) -> Any:
        self.a += (mult * left.a) @ right.a
        return self

    def apply_sigmoid(self) -> Any:
        self.xp.exp(self.xp.negative(self.a, out=self.a), out=self.a)
        return self.add(1.0).reciprocal(self)

    def fill_with_rand(self) -> Any:
        self.random.random(self.a.shape, dtype=np.float32, out=self.a)
        return self


def dressed(kind: type[OnNumPy]) -> SimpleNamespace:
    def empty(shape: tuple[int, int]) -> Any:
        return kind.upload(np.zeros(shape, np.float32))

    return SimpleNamespace(CUDAMatrix=kind.upload, empty=empty, dot=kind.dot, sqrt=kind.sqrt)


def on_numpy() -> SimpleNamespace:
    return dressed(OnNumPy)


def on_cupy() -> SimpleNamespace:
    import cupy
    from cupyx.scipy.special import expit

    class OnCuPy(OnNumPy):
        xp = cupy
        random = cupy.random.default_rng(0)

        def asarray(self) -> Any:
            return self.a.get()

        def apply_sigmoid(self) -> Any:
            expit(self.a, out=self.a)
            return self

    return dressed(OnCuPy)


def on_torch(device: str) -> SimpleNamespace:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False

    class OnTorch(OnNumPy):
        xp = torch

        @classmethod
        def upload(cls, array: Array) -> Any:
            return cls(torch.from_numpy(array.copy()).to(device))

        def asarray(self) -> Any:
            return self.a.cpu().numpy().copy()

        def add_mult(self, other: Any, alpha: float) -> Any:
            self.a.add_(other.a, alpha=alpha)
            return self

        def add_dot(self, left: Any, right: Any, mult: float) -> Any:
            self.a.addmm_(left.a, right.a, alpha=mult)
            return self

        def apply_sigmoid(self) -> Any:
            self.a.sigmoid_()
            return self

        def fill_with_rand(self) -> Any:
            self.a.uniform_()
            return self

    return dressed(OnTorch)
