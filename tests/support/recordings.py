"""Small recordings with known sources, for the tests of `anymat ica`."""

import numpy as np
import pytest

RATE = 100


def mixture(channels=4, samples=4000, seed=0):
    """Channels x samples, of about 20 microvolts."""
    random = np.random.default_rng(seed)
    mixing = np.eye(channels) + 0.3 * random.normal(size=(channels, channels))
    return 10 * mixing @ random.laplace(size=(channels, samples))


def save_npy(folder, data):
    np.save(folder / "data.npy", data)
    return folder / "data.npy"


def save_edf(path, data, labels=None, units=None, annotations=None, rate=RATE):
    """Written by edfio. `annotations` are (onset, duration, text)."""
    edfio = pytest.importorskip("edfio")
    labels = labels or [f"E{row}" for row in range(len(data))]
    units = units or ["uV"] * len(data)
    signal, file = (edfio.BdfSignal, edfio.Bdf) if path.suffix == ".bdf" else (edfio.EdfSignal, edfio.Edf)
    signals = [
        signal(values, rate, label=label, physical_dimension=unit)
        for values, label, unit in zip(data, labels, units, strict=True)
    ]
    notes = None if annotations is None else [edfio.EdfAnnotation(*note) for note in annotations]
    file(signals, annotations=notes).write(path)
    return path


def assert_fitted_to(out, data, tolerance=1e-4):
    """Sources have variance 1 on the fitted data, and on no others: this checks reading and filtering."""
    sources = np.load(out / "unmixing.npy") @ np.asarray(data, dtype=float)
    np.testing.assert_allclose(sources.var(axis=1, ddof=1), 1, rtol=tolerance)
