"""The measures that judge every decomposition, against known values."""

import mne
import numpy as np
import pytest

from bench.ica.quality import amari, mixture, mutual_information_reduction, sphering
from bench.ica.recordings import highpass_1hz, read_edf, read_floats


def test_amari_distance_ignores_order_and_scale_only():
    _, mixing = mixture(8, 10, seed=1)
    inverse = np.linalg.inv(mixing)
    assert amari(-np.arange(1, 9)[:, None] * inverse[::-1], mixing) == pytest.approx(0, abs=1e-12)
    assert amari(np.ones((8, 8)) @ inverse, mixing) == pytest.approx(1)


def test_the_last_eighth_of_a_mixture_is_sub_gaussian():
    data, mixing = mixture(16, 100_000, seed=2)
    kurtosis = np.mean(np.linalg.solve(mixing, data) ** 4, axis=1) - 3
    np.testing.assert_allclose(kurtosis, [3] * 14 + [-1.2] * 2, rtol=0.2)


def test_reduction_of_the_eeglab_recording(real_data):
    data = read_floats(real_data("eeg/eeglab_data.fdt"), 32, "<f4")
    weights, sphere = (
        read_floats(real_data(f"eeg/eeglab_data.binica.{end}"), 32, "<f8") for end in ("wts", "sph")
    )
    assert mutual_information_reduction(sphering(data), data) == pytest.approx(48.28, abs=0.005)
    assert mutual_information_reduction(weights @ sphere, data) == pytest.approx(50.76, abs=0.005)


def test_peers_get_the_samples_that_mne_would_give_them(real_data):
    path = real_data("eeg/S001R04.edf")
    raw = mne.io.read_raw_edf(path, preload=True, verbose="error").filter(1, None, verbose="error")
    data = highpass_1hz(*read_edf(path, raw.ch_names))
    np.testing.assert_allclose(data, raw.get_data(units="uV"), atol=1e-9)
    assert mutual_information_reduction(sphering(data), data) == pytest.approx(154.01, abs=0.005)
