"""Matrices with NumPy's names and fused operations, on the GPU if there is one, else on the CPU."""

from anymat._core import *  # noqa: F403
from anymat._core import __version__ as __version__
