"""Linear algebra, under the names of numpy.linalg."""

from anymat._core import eigh, inv, matmul, norm

__all__ = ["eigh", "inv", "matmul", "norm"]
