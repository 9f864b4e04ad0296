"""Reads data files: libsvm, tables, ratings, Matrix Market, .npy, IDX and BIDMat's; plain, gzip or lz4."""

import operator
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from anymat import _core
from anymat._messages import in_readers_terms

__all__ = ["Dataset", "read", "read_dataset"]

Path = str | os.PathLike[str]
Column = str | int


class _Options(TypedDict, total=False):
    label: Column | None
    labels: Path | None
    weight: Column | None
    ignore: Column | Sequence[Column]
    header: bool | None
    n_features: int | None
    zero_based: bool | None
    format: str | None
    dtype: DTypeLike


@dataclass(frozen=True)
class Dataset:
    """All that `read_dataset` finds. What the files lack is None."""

    X: Any
    y: Any
    weights: NDArray[Any] | None
    feature_names: list[str] | None
    # The distinct labels, which with many a sample are those of y's columns.
    classes: NDArray[Any] | None
    # Of ratings: the ids of X's rows and columns, as the file spells them.
    users: list[str] | None
    items: list[str] | None


def read(path: Path | Sequence[Path], **options: Unpack[_Options]) -> tuple[Any, Any]:
    """Returns X, with samples as rows, and the labels y or None. `read_dataset` describes the options."""
    dataset = read_dataset(path, **options)
    return dataset.X, dataset.y


def read_dataset(
    path: Path | Sequence[Path],
    *,
    label: Column | None = None,
    labels: Path | None = None,
    weight: Column | None = None,
    ignore: Column | Sequence[Column] = (),
    header: bool | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
    format: str | None = None,
    dtype: DTypeLike = np.float64,
) -> Dataset:
    """Reads a file, a folder, a glob, numbered shards such as "part%02d.svm", or a list of these.

    X is a NumPy array, with NaN for missing values, or a SciPy CSR array; of ratings, users x items. y holds
    integers, floats or strings; with many labels a sample, it is a CSR array of samples x classes.

    label, weight, ignore: a table's columns, by name or by position from 0. Without `label`, a table has
        labels only if its first or last column holds text.
    labels: files that hold the labels alone.
    header: whether a table's first line names its columns. Default: told by the content.
    n_features: the width of sparse data. Features beyond it are dropped.
    zero_based: whether libsvm's indices start at 0. Default: if any is 0.
    format: a name such as "csv"; the error for an unknown one lists them all. Default: told by the content.
    dtype: float64 or float32.
    """
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise _core.WrongType(f"data is read as float32 or float64, not {np.dtype(dtype)}")
    paths = [path] if isinstance(path, str | bytes | os.PathLike) else path
    try:
        x, y, weights, names, classes, users, items = _core._read_dataset(
            [os.fsencode(one) for one in paths],
            format or "",
            _column(label),
            os.fsencode(labels or ""),
            _column(weight),
            [_column(one) for one in ([ignore] if isinstance(ignore, str | int) else ignore)],
            header,
            None if zero_based is None else int(not zero_based),
            n_features,
            np.dtype(dtype) == np.float32,
        )
    except _core.Error as error:
        raise type(error)(in_readers_terms(str(error))) from None
    weights = None if weights is None else weights[:, 0]
    if users:
        return Dataset(_ratings(x, y[:, 0], (len(users), len(items))), None, None, None, None, users, items)
    known = _typed(classes) if classes else None
    return Dataset(_matrix(x), _labels(y, known), weights, names or None, known, None, None)


def _column(column: Column | None) -> str:
    if column is None or isinstance(column, str):
        return column or ""
    position = operator.index(column)
    return f"#{position + 1 if position >= 0 else position}"


def _sparse() -> Any:
    try:
        import scipy.sparse
    except ImportError as error:
        raise ImportError("sparse data is returned as a SciPy array; run: pip install scipy") from error
    return scipy.sparse


def _matrix(arrays: Any) -> Any:
    if not isinstance(arrays, tuple):
        return arrays
    data, indices, indptr, width = arrays
    # With wide offsets SciPy widens the indices too, and scikit-learn refuses those.
    if len(data) < 2**31:
        indptr = indptr.astype(np.int32)
    matrix = _sparse().csr_array((data, indices, indptr), shape=(len(indptr) - 1, width))
    matrix.has_canonical_format = True
    return matrix


def _ratings(ids: NDArray[Any], values: NDArray[Any], shape: tuple[int, int]) -> Any:
    """Zeros stay stored, as they are observations."""
    matrix = _sparse().csr_array((values, (ids[:, 0], ids[:, 1])), shape=shape)
    if repeats := len(values) - matrix.nnz:
        message = f"{repeats} ratings repeat a user and an item, and were added to the first"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return matrix


def _whole_if_possible(values: NDArray[Any]) -> NDArray[Any]:
    is_whole = np.all((np.abs(values) < 2**53) & (values == np.trunc(values)))
    return values.astype(np.int64) if is_whole else values


def _typed(classes: list[str]) -> NDArray[Any]:
    # Python's own conversions would take "1_0" and "infinity" for numbers.
    if re.fullmatch(r"(?:[-+]?[0-9]+\n)*+", "\n".join(classes) + "\n"):
        try:
            return np.array([int(text) for text in classes], np.int64)
        except (OverflowError, ValueError):
            return np.array(classes)
    if all(re.fullmatch(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?", text) for text in classes):
        return _whole_if_possible(np.array([float(text.replace(",", ".")) for text in classes]))
    return np.array(classes)


def _labels(y: Any, classes: NDArray[Any] | None) -> Any:
    if y is None or isinstance(y, tuple):
        return _matrix(y)
    if classes is None:
        return _whole_if_possible(y[:, 0] if y.shape[1] == 1 else y)
    # A missing label's code is -1.
    if y.min() < 0:
        classes = np.append(classes, "" if classes.dtype.kind == "U" else np.nan)
    return classes[y[:, 0]]
