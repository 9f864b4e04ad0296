"""Between a classifier's labels and the engine's codes."""

import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymat._core import BadData, InvalidArgument, Matrix, SparseMatrix
from anymat.learn._inputs import to_host, to_sparse


def to_label_table(y: Any) -> Matrix | SparseMatrix | None:
    """Many labels a sample, where they lie; None if y is anything else. The engine checks their values."""
    if isinstance(y, SparseMatrix) or hasattr(y, "tocoo"):
        if len(y.shape) != 2:
            raise InvalidArgument(f"a sparse y must have a column for each class, but has shape {y.shape}")
        return y if isinstance(y, SparseMatrix) else to_sparse(y)
    is_table = isinstance(y, Matrix) and y.ndim == 2 and y.shape[1] > 1
    return y.astype(np.float32, copy=False) if is_table else None


def to_labels(y: Any, kind: str) -> NDArray[Any]:
    """A vector of labels, or a table of numbers."""
    labels = to_host(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)
        warnings.warn("A column-vector y was passed when a 1d array was expected.", category, stacklevel=5)
        labels = labels[:, 0]
    if labels.dtype == object and not all(isinstance(label, str) for label in labels.flat):
        are_bytes = all(isinstance(label, bytes) for label in labels.flat)
        labels = np.array(labels.tolist())
        if labels.dtype.kind not in "biuf" and not are_bytes:
            raise BadData("Unknown label type: y mixes text with numbers or missing values")
    if labels.ndim == 2 and labels.dtype.kind in "biuf":
        return labels
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise BadData("y contains NaN or infinity")
    if labels.dtype.kind == "c" or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise BadData(f"Unknown label type: continuous. {kind} takes classes; LinearRegression takes values")
    if labels.ndim != 1:
        raise InvalidArgument(
            f"y must be a vector of labels or a table of 0 and 1, not {labels.dtype} of shape {labels.shape}"
        )
    return labels


def to_codes(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.int32]:
    """-1 for a label that is not among the classes."""
    if (labels.dtype.kind in "biuf") != (classes.dtype.kind in "biuf") or (labels.dtype.kind == "S") != (
        classes.dtype.kind == "S"
    ):
        # A model from a file cannot know whether its labels are held as text or as numbers.
        distinct, places = np.unique(labels, return_inverse=True)
        names = from_names(to_names(distinct), None) if classes.dtype.kind in "biuf" else None
        if names is None or names.dtype.kind == "U":
            codes = {name: code for code, name in enumerate(to_names(classes))}
            spelt = distinct.astype(str).tolist() if distinct.dtype == bool else to_names(distinct)
            return np.array([codes.get(name, -1) for name in spelt], dtype=np.int32)[places]
        labels = names[places]
    order = np.argsort(classes)
    places = order[np.searchsorted(classes, labels, sorter=order).clip(max=len(classes) - 1)]
    return np.where(classes[places] == labels, places, -1).astype(np.int32)


def to_names(classes: NDArray[Any]) -> list[str]:
    """As a file would spell them."""
    if classes.dtype.kind == "S":
        return [label.decode(errors="surrogateescape") for label in classes.tolist()]
    return [str(label) for label in (classes.astype(int) if classes.dtype == bool else classes).tolist()]


def from_names(names: list[str], dtype: str | None) -> NDArray[Any]:
    """Without a type, names that are all numbers become numbers."""
    texts = np.array(names)
    if dtype is not None and np.dtype(dtype).kind == "S":
        return np.array([name.encode(errors="surrogateescape") for name in names], dtype=dtype)
    if dtype is not None:
        return (texts.astype(int) if np.dtype(dtype) == bool else texts).astype(dtype)
    for kind in (np.int64, np.float64):
        try:
            numbers = texts.astype(kind)
        except (ValueError, OverflowError):
            continue
        if np.isfinite(numbers).all() and len(np.unique(numbers)) == len(names):
            return numbers
    return texts
