"""Measures of an ICA's quality, and mixtures whose answer is known. Data are channels x samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
HISTOGRAM_BINS = 100


def mixture(channels: int, samples: int, seed: int = 0) -> tuple[Array, Array]:
    """Float32 data, not sphered, and their mixing matrix: Laplace sources, the last eighth uniform."""
    random = np.random.default_rng(seed)
    sources = random.laplace(scale=np.sqrt(0.5), size=(channels, samples))
    uniform = channels // 8
    sources[channels - uniform :] = random.uniform(-np.sqrt(3), np.sqrt(3), (uniform, samples))
    mixing = random.standard_normal((channels, channels))
    return (mixing @ sources).astype(np.float32), mixing


def amari(unmixing: Array, mixing: Array) -> float:
    """0 if `unmixing` undoes `mixing` up to order and scale; at most 1."""
    product, size = np.abs(unmixing @ mixing), len(unmixing)
    excess = sum((product.sum(axis) / product.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess) / (2 * size * (size - 1))


def sphering(data: Array, components: int | None = None) -> Array:
    """The matrix that gives the data the identity as their covariance.

    It is symmetric, unless only some leading principal components are kept.
    """
    variances, axes = _principal_components(data, components)
    whitening = axes / np.sqrt(variances)[:, None]
    return np.asarray(axes.T @ whitening if len(axes) == len(data) else whitening)


def mutual_information_reduction(unmixing: Array, data: Array) -> float:
    """Bits per sample that `unmixing` removes from the dependence between channels; more is better.

    With fewer components than channels it is counted from as many leading principal components.
    """
    data = np.asarray(data, dtype=np.float64)
    sources = unmixing @ data
    if len(unmixing) < len(data):
        _, axes = _principal_components(data, len(unmixing))
        unmixing, data = unmixing @ axes.T, axes @ data
    log_volume = np.linalg.slogdet(unmixing)[1] / np.log(2)
    return float(sum(map(_entropy, data)) - sum(map(_entropy, sources)) + log_volume)


def _principal_components(data: Array, count: int | None) -> tuple[Array, Array]:
    """The largest variances, and their directions as rows."""
    variances, axes = np.linalg.eigh(np.cov(data))
    return variances[::-1][:count], axes.T[::-1][:count]


def _entropy(signal: Array) -> float:
    """Differential entropy in bits, from a histogram."""
    counts, edges = np.histogram(signal, HISTOGRAM_BINS)
    shares = counts[counts > 0] / len(signal)
    return float(np.log2(edges[1] - edges[0]) - shares @ np.log2(shares))
