"""How a matrix is printed: as NumPy would, but only the elements shown are fetched."""

import numpy as np

from anymat._core import Matrix


def _elements(matrix: Matrix, separator: str, prefix: str = "") -> str:
    options = np.get_printoptions()
    if matrix.size <= options["threshold"]:
        return np.array2string(np.array(matrix), separator=separator, prefix=prefix)
    edge = options["edgeitems"]
    for axis, length in enumerate(matrix.shape):
        if length > 2 * edge:
            # One more than is shown, for NumPy to replace with its dots.
            matrix = matrix.take([*range(edge + 1), *range(-edge, 0)], axis)
    return np.array2string(np.array(matrix), separator=separator, prefix=prefix, threshold=0)


def to_str(matrix: Matrix) -> str:
    return str(np.array(matrix)) if matrix.ndim == 0 else _elements(matrix, " ")


def to_repr(matrix: Matrix) -> str:
    shows_all = 0 < matrix.size <= np.get_printoptions()["threshold"]
    shape = "" if shows_all else f"shape={matrix.shape}, "
    return (
        f"Matrix({_elements(matrix, ', ', 'Matrix(')}, {shape}dtype={matrix.dtype}, device={matrix.device!r})"
    )


def to_format(matrix: Matrix, spec: str) -> str:
    return format(matrix.item(), spec) if spec else to_str(matrix)
