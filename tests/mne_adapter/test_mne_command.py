"""`python -m anymat.mne`, mostly run in this process, as importing MNE takes seconds."""

import base64
import io
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from anymat.mne._command import main
from tests.support.recordings import RATE, assert_fitted_to, mixture, save_edf, save_npy

mne = pytest.importorskip("mne")

LABELS = ["Fp1", "Fp2", "F7", "F8", "T7", "T8", "Cz", "O1", "O2"]
UNSHARED = {"seconds", "step_seconds", "solver_seconds"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "résultats 1"


@pytest.fixture
def command(out, capsys):
    def run(path, *flags, status=0):
        capsys.readouterr()
        given = main([str(path), "--out", str(out), "--json", *map(str, flags)])
        printed = capsys.readouterr()
        assert given == status, printed.err
        if status != 0:
            assert printed.err.count("error: ") == 1
            return json.loads(printed.out)["error"]["message"]
        assert printed.out == (out / "summary.json").read_text()
        return json.loads(printed.out)

    return run


class Page(HTMLParser):
    def __init__(self, out):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((out / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a file with holes")
def test_a_recording_beyond_the_memory_is_refused_before_it_is_hashed(anymat, command, tmp_path, monkeypatch):
    samples = anymat.json("doctor", "--device", "cpu")["cpu"]["memory_bytes"] // 4
    with (path := tmp_path / "holes.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|i1", "fortran_order": False, "shape": (2, samples)}
        )
        file.truncate(file.tell() + 2 * samples)
    monkeypatch.setattr("anymat.mne._job._destination_of", lambda *_: pytest.fail("the file was hashed"))
    assert "memory" in command(path, status=1)


def make_raw(data, labels=LABELS, types="eeg"):
    return mne.io.RawArray(data * 1e-6, mne.create_info(labels, RATE, types), first_samp=300)


def saved(inst, path):
    inst.save(path, fmt="double")
    return path


def assert_mne_gets_the_same_sources(out, summary, inst, to_mne):
    ica = mne.preprocessing.read_ica(out / summary["ica_file"])
    data = inst.get_data(summary["channel_indices"]) / np.reshape(to_mne, (-1, 1))
    ours, theirs = np.load(out / "unmixing.npy") @ data, ica.get_sources(inst).get_data()
    np.testing.assert_allclose(theirs - theirs[..., :1], ours - ours[..., :1], atol=1e-6)
    return theirs


def test_it_agrees_with_anymat_ica(command, anymat, out, tmp_path, device):
    data, labels = mixture(6), ["C3", "C3", "ECG", "C4", "Cz", "Pz"]
    data[3] /= 1000
    units = ["uV", "uV", "uV", "mV", "uV", "uV"]
    path = save_edf(tmp_path / "a b.edf", data, labels, units, [(3, 2, "BAD_move")])
    flags = ["--exclude", "pz", "--seed", 3, "--highpass", 2, "--method", "Infomax", "--device", device]
    ours, theirs = command(path, *flags), anymat.json("ica", path, "--out", tmp_path / "theirs", *flags)
    assert {key: ours[key] for key in theirs.keys() - UNSHARED} == {
        key: theirs[key] for key in theirs.keys() - UNSHARED
    }
    for name in ["unmixing.npy", "mixing.npy"]:
        np.testing.assert_array_equal(np.load(out / name), np.load(tmp_path / "theirs" / name))
    with pytest.warns(RuntimeWarning, match="not unique"):
        raw = mne.io.read_raw(path)
    assert_mne_gets_the_same_sources(out, ours, raw, [1e-6, 1e-6, 1e-3, 1e-6])


def test_in_a_study_it_takes_the_recordings_folder(anymat, out, tmp_path):
    data = mixture(6)
    data[4] = 0
    files = [save_edf(tmp_path / f"{name}.edf", data[:, ::way]) for name, way in [("a", 1), ("b", -1)]]
    anymat.json("ica", *files, "--out", out)
    assert main([str(files[0]), "--out", str(out), "--components", "3"]) == 0
    assert main([str(files[1]), "--out", str(out / "b")]) == 0
    assert sorted(out.rglob("report.html")) == [out / "a" / "report.html", out / "b" / "report.html"]
    # The components that the report shows.
    removal = anymat.json("ica", files[0], "--out", out, "--remove", 0)
    assert (removal["components"], removal["fitted"]) == (3, False)
    again = anymat.json("ica", *files, "--out", out)
    assert [recording["status"] for recording in again["recordings"]] == ["skipped", "skipped"]
    assert ["a.edf: keeps the fit" in warning for warning in again["warnings"]] == [True]

    # Files that MNE reads are told by their paths alone, and keep their folders.
    for site in ["one", "two", "one"]:
        (tmp_path / site).mkdir(exist_ok=True)
        make_raw(mixture(9)).save(tmp_path / site / "c_raw.fif", overwrite=True)
        assert main([str(tmp_path / site / "c_raw.fif"), "--out", str(out)]) == 0
    assert sorted(path.name for path in out.iterdir()) == ["a", "b", "c_raw", "two_c_raw"]


def test_fif_is_filtered_without_its_bad_channels_and_spans(command, out, tmp_path):
    raw = make_raw(mixture(9) + 500, types=["eeg"] * 7 + ["eog", "misc"])
    raw.info["bads"] = ["F7"]
    raw.set_annotations(mne.Annotations([5, 20], [3, 0], ["bad", "edge"]))
    raw.set_eeg_reference(projection=True).apply_proj()
    summary = command(saved(raw, tmp_path / "a_raw.fif.gz"))
    assert dict(zip(summary["left_out"], summary["left_out_reasons"], strict=True)) == {
        "F7": "marked bad",
        "O1": "EOG",
        "O2": "measured in arbitrary units",
    }
    assert (summary["samples"], summary["rank"], summary["ica_file"]) == (3700, 5, "a_raw-ica.fif")
    assert_fitted_to(out, raw.copy().filter(1, None).get_data(summary["channels"], 0, None, "omit"))
    assert_mne_gets_the_same_sources(out, summary, raw, 1)


def test_without_a_filter_the_sources_are_centred(command, out, tmp_path):
    raw = make_raw(mixture(9) + 500)
    summary = command(saved(raw, tmp_path / "a_raw.fif"), "--highpass", 0)
    sources = assert_mne_gets_the_same_sources(out, summary, raw, 1)
    np.testing.assert_allclose(sources.mean(axis=1), 0, atol=1e-4)


def test_epochs_are_filtered_one_by_one(command, out, tmp_path):
    epochs = mne.make_fixed_length_epochs(make_raw(mixture(9)), 5, preload=True)
    epochs.apply_function(lambda data: data + 1e-3 * np.arange(8)[:, None, None], channel_wise=False)
    summary = command(saved(epochs, tmp_path / "a-epo.fif"))
    assert_fitted_to(out, np.hstack(epochs.copy().filter(1, None, pad="reflect_limited").get_data()))
    assert mne.preprocessing.read_ica(out / summary["ica_file"]).current_fit == "epochs"


def test_meg_gets_a_map_for_each_type(command, out, tmp_path):
    places = mne.channels.make_standard_montage("biosemi16").get_positions()["ch_pos"].values()
    sizes = np.tile([1e-8, 1e-6, 1e-6], 8)[:, None]
    raw = make_raw(mixture(24, 12000) * sizes, [f"MEG {i}" for i in range(24)], ["mag", "grad", "grad"] * 8)
    for channel, place in zip(raw.info["chs"], np.repeat(list(places)[::2], 3, axis=0), strict=True):
        channel["loc"][:3] = place
    summary = command(saved(raw, tmp_path / "a_meg.fif"), "--max-steps", 5)
    assert (summary["rank"], summary["positions"], summary["units"][:2]) == (24, "file", ["T", "T/m"])
    assert len(Page(out).all("image")) == 48
    assert_mne_gets_the_same_sources(out, summary, raw, 1)


@pytest.mark.parametrize("form", ["{}", "{:.<4}", "EEG {}-Ref", "{}-A2"])
def test_a_map_peaks_where_its_decorated_label_says(form, command, out, tmp_path):
    image_module = pytest.importorskip("PIL.Image")
    data = np.random.default_rng(0).laplace(size=(9, 4000)) * [[5], [5], [50], [5], [5], [5], [5], [5], [30]]
    summary = command(save_edf(tmp_path / "a.edf", data, [form.format(label.upper()) for label in LABELS]))
    assert summary["positions"] == "standard"
    corners = []
    for image in Page(out).all("image")[:2]:
        pixels = np.array(image_module.open(io.BytesIO(base64.b64decode(image["href"].split(",")[1]))))
        rows, cols = np.nonzero(pixels > 230)
        corners.append((rows.mean() < len(pixels) / 2, cols.mean() < len(pixels) / 2))
    # F7 is at the front left, O2 at the back right.
    assert corners == [(True, True), (False, False)]
    assert mne.preprocessing.read_ica(out / "a-ica.fif").info.get_montage() is not None


@pytest.mark.parametrize(
    "labels",
    [
        ["A1", "A2", "C1", "C2", "C3", "B1", "B2", "B3", "D1"],
        ["Fp1-F7", "F7-T7", "T7-P7", "P7-O1", "Fp2-F8", "F8-T8", "T8-P8", "P8-O2", "Fz-Cz"],
    ],
)
def test_other_labels_get_no_maps(labels, command, out, tmp_path):
    assert command(save_edf(tmp_path / "a.edf", mixture(9), labels))["positions"] is None
    page = Page(out)
    assert (page.all("image"), len(page.all("section"))) == ([], 9)


def test_an_array_has_no_rate_and_no_maps(command, out, tmp_path):
    summary = command(save_npy(tmp_path, mixture()))
    assert (summary["sample_rate"], summary["highpass"], summary["positions"]) == (None, 0, None)
    assert_fitted_to(out, mixture())


def test_eog_and_ecg_channels_mark_their_components(command, out, tmp_path):
    sources = np.random.default_rng(0).laplace(size=(4, 4000)) * [[40], [30], [20], [10]]
    data = np.vstack([sources + 0.2 * np.roll(sources, 1, axis=0), sources[[2, 1]]])
    summary = command(save_edf(tmp_path / "a.edf", data, ["E1", "E2", "E3", "E4", "VEOG", "ECG"]))
    assert (summary["eye_components"], summary["heart_components"]) == ([2], [1])
    assert mne.preprocessing.read_ica(out / "a-ica.fif").labels_ == {"eog": [2], "ecg": [1]}


def test_labels_and_names_stay_text_in_a_page_that_needs_nothing_else(command, out, tmp_path):
    labels, data = [*LABELS, "<script>", '"><i>&lt;:', "<i>flat"], mixture(12)
    data[11] = 0
    command(saved(make_raw(data, labels), tmp_path / "&amp;'_raw.fif"))
    page = Page(out)
    assert all(text in page.text for text in ["&amp;'_raw.fif", *labels[9:]])
    assert page.all("script") == page.all("i") == []
    links = [
        value for _, attributes in page.tags for name, value in attributes.items() if name in ("href", "src")
    ]
    ids = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    assert links
    assert all(link in ids or link.startswith("data:") for link in links)


def test_failures_have_their_status_and_leave_nothing(command, tmp_path):
    good, broken = save_edf(tmp_path / "a.edf", mixture()), mixture(9)
    broken[6, 70] = np.nan
    for name in ["a.vhdr", "a.eeg"]:
        (tmp_path / name).write_text("no recording")
    for path, flags, status, message in [
        (tmp_path / "missing.set", [], 1, "missing.set"),
        (tmp_path / "a.vhdr", [], 1, "MNE cannot read"),
        (tmp_path / "a.eeg", [], 1, "a.vhdr"),
        (saved(make_raw(broken), tmp_path / "a_raw.fif"), [], 1, "Cz is NaN at sample 70"),
        (good, ["--out", good / "folder"], 1, "cannot write"),
        (good, ["--device", "tpu"], 2, "tpu"),
        (good, ["--exclude", "Cz"], 2, "no channel 'Cz'"),
        (good, ["--components", 0], 2, "at least 1"),
        (good, ["--seed", -1], 2, "-1"),
        (good, ["--remove", "0,3"], 2, "read_ica"),
        (good, ["--fast"], 2, "--help"),
    ]:
        assert message in command(path, *flags, status=status)
    command(good, "--device", "cuda:99", status=1)
    assert {path.name for path in tmp_path.iterdir()} == {"a.edf", "a.eeg", "a.vhdr", "a_raw.fif"}


def test_a_full_disk_keeps_the_earlier_result(command, out, tmp_path, monkeypatch):
    path = save_edf(tmp_path / "a.edf", mixture())
    command(path)
    earlier = {file.name: file.read_bytes() for file in out.iterdir()}

    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", refuse)
    assert "No space left" in command(path, "--components", 2, status=1)
    assert {file.name: file.read_bytes() for file in out.iterdir()} == earlier


def test_as_a_program_it_prints_the_summary_alone(out, tmp_path):
    path = saved(make_raw(mixture(9)), tmp_path / "a.raw.fif")
    arguments = [sys.executable, "-X", "utf8", "-m", "anymat.mne", path, "-o", out, "--quiet"]
    result = subprocess.run(arguments, capture_output=True, encoding="utf-8", check=True)
    assert result.stderr == ""
    assert result.stdout.startswith("Data        9 channels x 4000 samples at 100 Hz, high-passed at 1 Hz\n")
    assert result.stdout.endswith(f"{out / 'report.html'}\n")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "channels", "rank", "artefacts"),
    [
        ("S001R04.edf", 64, 64, ["eye", "heart"]),
        ("eeglab_data.set", 30, 30, ["eye"]),
        ("Subject00_1.edf", 20, 19, ["heart"]),
        ("test.bdf", 69, 69, []),
        ("test.vhdr", 26, 26, []),
        ("bv_export_bv_txt_bin_vector.vhdr", 30, 29, []),
        ("bv_export_bv_txt_bin_multi_epoched_one.set", 30, 29, []),
    ],
)
def test_real_recordings(name, channels, rank, artefacts, command, out, real_data):
    path = real_data(f"eeg/{name}")
    summary = command(path, "--max-steps", 60)
    assert (len(summary["channels"]), summary["rank"], len(Page(out).all("image"))) == (channels, rank, rank)
    assert all(1 <= len(summary[f"{kind}_components"]) <= 4 for kind in artefacts)
    inst = mne.read_epochs_eeglab(path) if "epoched" in name else mne.io.read_raw(path, preload=True)
    assert_mne_gets_the_same_sources(out, summary, inst, 1e-6)
    if summary["samples"] > 3.3 * summary["sample_rate"] and "epoched" not in name:
        assert_fitted_to(out, inst.filter(1, None).get_data(summary["channels"]) * 1e6, 1e-3)
