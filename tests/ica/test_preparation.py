"""What `anymat ica` does to a recording before the fit, against MNE."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.recordings import RATE, assert_fitted_to, mixture, save_edf, save_npy

QUICK = ("--max-steps", 2, "--device", "cpu")


def drifting(samples=4000):
    """So steep that any other filter, or other handling of the ends, leaves a different variance."""
    walk = np.random.default_rng(1).normal(size=(4, samples)).cumsum(axis=1)
    return mixture(4, samples) + 20 * walk + 3000


@settings(max_examples=12)
@given(
    rate=st.sampled_from([100, 128, 160, 250, 499.7]),
    cutoff=st.sampled_from([0.5, 1, 2, 3, 12]),
    samples=st.integers(1700, 12_000),
)
def test_highpass_is_mnes(anymat, tmp_path_factory, rate, cutoff, samples):
    mne = pytest.importorskip("mne")
    folder = tmp_path_factory.mktemp("highpass")
    data = drifting(samples)
    anymat.json(
        "ica", save_npy(folder, data), "--out", folder, "--highpass", cutoff, "--sample-rate", rate, *QUICK
    )
    assert_fitted_to(folder, mne.filter.filter_data(data, rate, cutoff, None, verbose="error"), 1e-5)


def test_bad_spans_and_breaks_are_mnes(anymat, tmp_path):
    mne = pytest.importorskip("mne")
    data = drifting()
    data[:, 500:620] *= 3
    data[:, 2000:] += 900
    notes = [
        (5, 1.2, "BAD_move"),
        (6, 1.013, "bad"),
        (20, 0, "EDGE boundary"),
        (30, 2, "BAD_ACQ_SKIP"),
        (9, 9, "task"),
    ]
    path = save_edf(tmp_path / "a.edf", data, annotations=notes)
    summary = anymat.json("ica", path, "--out", tmp_path, *QUICK)
    raw = mne.io.read_raw_edf(path, preload=True, verbose="error").filter(1, None, verbose="error")
    fitted = 1e6 * raw.get_data(reject_by_annotation="omit", verbose="error")
    assert (summary["samples"], summary["bad_samples"]) == (fitted.shape[1], 4000 - fitted.shape[1])
    assert_fitted_to(tmp_path, fitted, 1e-5)


def test_each_side_of_a_gap_is_filtered_alone(anymat, tmp_path):
    mne = pytest.importorskip("mne")
    data = drifting()
    data[:, 2000:] += 5000
    path = save_edf(tmp_path / "a.bdf", data, annotations=[])
    content = path.read_bytes().replace(b"BDF+C", b"BDF+D")
    for second in range(20, 40):
        content = content.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 50))
    path.write_bytes(content)
    anymat.json("ica", path, "--out", tmp_path, *QUICK)
    halves = [mne.filter.filter_data(half, RATE, 1, None, verbose="error") for half in np.hsplit(data, 2)]
    assert_fitted_to(tmp_path, np.hstack(halves))


def test_other_inputs_and_flat_channels_are_named_and_left_out(anymat, tmp_path):
    data = mixture(6)
    data[1] = 7
    labels = ["EEG Fp1-Ref", "EEG Fz-Ref", "ECG", "EEG Cz-Ref", "EEG Pz-Ref", "DC01"]
    path = save_edf(tmp_path / "a.edf", data, labels)
    summary = anymat.json("ica", path, "--out", tmp_path, "--highpass", 0, *QUICK)
    assert summary["channel_indices"] == [0, 3, 4]
    assert summary["left_out"] == ["EEG Fz-Ref", "ECG", "DC01"]
    assert summary["left_out_reasons"] == ["flat", "ECG", "DC input"]
    assert "left out flat channel EEG Fz-Ref" in summary["warnings"]
    assert_fitted_to(tmp_path, data[[0, 3, 4]])

    summary = anymat.json(
        "ica", "--channels", "ecg,PZ,cz,fp1", "--exclude", "Cz", path, "--out", tmp_path, *QUICK
    )
    assert summary["channels"] == ["EEG Fp1-Ref", "ECG", "EEG Pz-Ref"]
    assert "EEG Cz-Ref" in anymat.error("ica", path, "--out", tmp_path, "--exclude", "Oz", status=2)


def test_units_do_not_change_the_sources(anymat, tmp_path):
    data = mixture()
    scale = np.array([[1], [1e-3], [1], [1e-3]])
    same = save_edf(tmp_path / "same.bdf", data)
    mixed = save_edf(tmp_path / "mixed.bdf", data * scale, units=["uV", "mV", "uV", "mV"])
    for path in (same, mixed):
        summary = anymat.json(
            "ica", path, "--out", tmp_path / path.stem, "--components", 3, "--device", "cpu"
        )
    assert summary["units"] == ["uV", "mV", "uV", "mV"]
    np.testing.assert_allclose(
        np.load(tmp_path / "mixed/unmixing.npy") @ (data * scale),
        np.load(tmp_path / "same/unmixing.npy") @ data,
        atol=0.05,
    )


@pytest.mark.parametrize("name", ["a.edf", "a.bdf", "float32", "float64", "int16"])
def test_an_average_reference_lowers_the_rank_whatever_the_rounding(anymat, tmp_path, name):
    data = 10 * mixture(6)
    data = data - data.mean(axis=0) + 1000 * np.arange(6)[:, None]
    path = save_edf(tmp_path / name, data) if "." in name else save_npy(tmp_path, data.astype(name))
    summary = anymat.json("ica", path, "--out", tmp_path, *QUICK)
    assert (summary["rank"], np.load(tmp_path / "unmixing.npy").shape) == (5, (5, 6))
