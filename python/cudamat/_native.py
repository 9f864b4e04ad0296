"""The calls that are bound in C++. _native.pyi lists them."""

import sys

from anymat import _core

_core._bind_cudamat(sys.modules[__name__])
