"""The command's work, from the file to the folder."""

import json
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import mne
import numpy as np

import anymat
from anymat._core import Error, _Decomposition, _destination_of, _facts_in, _OutputFolder, _Prepared
from anymat.mne import _solution
from anymat.mne._artefacts import find_artefacts
from anymat.mne._console import Console
from anymat.mne._positions import place_sensors
from anymat.mne._recording import Header, open_recording
from anymat.mne._report import render
from anymat.mne._sources import Sources


def run(options: Namespace, console: Console) -> tuple[str, str]:
    """Returns the summary as text and as JSON."""
    path = Path(options.file)
    solution_file = f"{Path(path.name.removesuffix('.gz')).stem}-ica.fif"
    files = ["unmixing.npy", "mixing.npy", solution_file, "report.html", "summary.json"]
    # Only to learn early whether it can be written to.
    _OutputFolder(options.out, files)

    console.tell("Reading")
    recording = open_recording(path)
    fitted = recording.prepare(options.channels, options.exclude, options.highpass, options.sample_rate)
    header, references = recording.header, recording.references(fitted)
    # It may hold a copy of the data.
    del recording
    # This hashes the file, so it follows the refusal of one that is too large.
    place = _destination_of(options.file, options.out, header.info is None)
    out = _OutputFolder(place.folder, files)
    out.protect(path)

    console.tell("Fitting")
    ica, found, unmixing = _decompose(header, fitted, options)

    console.tell("Reporting")
    sensors = place_sensors(ica.info)
    sources = Sources(fitted.data.numpy(), unmixing, fitted.sample_rate)
    maps = found.mixing * (header.to_mne[fitted.signals])[:, None]
    artefacts = find_artefacts(sources, maps, sensors, references)
    ica.labels_ = {"eog": list(artefacts.eye), "ecg": list(artefacts.heart)}
    summary = json.loads(place.summary(fitted, found))
    summary |= {"ica_file": solution_file, "positions": sensors.origin}
    summary |= {"eye_components": list(artefacts.eye), "heart_components": list(artefacts.heart)}
    page = render(summary | {"warnings": console.warnings}, sources, maps, sensors, artefacts)

    as_json = console.json_report(summary, found.device)

    def write_files(folder: Path) -> None:
        np.save(folder / "unmixing.npy", unmixing)
        np.save(folder / "mixing.npy", found.mixing)
        ica.save(folder / solution_file)
        (folder / "report.html").write_text(page, "utf-8", "replace")
        (folder / "summary.json").write_bytes(f"{as_json}\n".encode())

    try:
        out.publish(write_files)
    except OSError as error:
        raise Error(f"cannot write to the folder '{place.folder}': {error.strerror or error}") from error

    rows = _facts_in(as_json)
    for kind, components in [("Eye", artefacts.eye), ("Heart", artefacts.heart)]:
        if components:
            rows.append((kind, f"likely component {', '.join(map(str, components))}"))
    rows.append(("Saved", f"{', '.join(files[:-1])} and {files[-1]} in {place.folder}"))
    rows.append(("Report", str(place.folder / "report.html")))
    return "\n".join(f"{heading:<12}{text}" for heading, text in rows), as_json


def _decompose(
    header: Header, fitted: _Prepared, options: Namespace
) -> tuple[Any, _Decomposition, _solution.Array]:
    """As MNE's ICA, as the engine's, and as the unmixing of the channels in the file's units."""
    info, to_mne = _info_of(header, fitted), header.to_mne[fitted.signals]
    projector, offsets = _solution.projector_of(info), np.array(fitted.offsets)
    if projector is not None:
        projector = projector * to_mne / to_mne[:, None]
        offsets = projector @ offsets
    model = anymat.ICA()
    model.set_params(**{name: getattr(options, name) for name in model.get_params() if name in options})
    found = model._decompose(fitted.data.T, fitted.channels, transform=projector)

    fit_params = {"extended": options.extended} | (
        {"ortho": options.ortho} if found.method == "picard" else {}
    )
    ica = mne.preprocessing.ICA(method=found.method, fit_params=fit_params, max_iter=options.max_iter)
    _solution.store(ica, info, found, fitted.channels, offsets, to_mne=to_mne)
    ica.current_fit = "epochs" if header.epoched else "raw"
    ica.n_samples_, ica.reject_ = fitted.data.shape[1], None
    return ica, found, found.unmixing if projector is None else found.unmixing @ projector


def _info_of(header: Header, fitted: _Prepared) -> Any:
    # MNE too takes every signal of an EDF file for EEG, and numbers those that share a label.
    whole = header.info or mne.create_info(header.labels, fitted.sample_rate or 1, "eeg", verbose="error")
    info = _solution.fitted_info(whole, fitted.signals)
    with info._unlock():
        info["highpass"] = max(info["highpass"], fitted.highpass)
    # Those that were asked for by name are fitted.
    info["bads"] = []
    if renamed := {name: name.replace(":", "_") for name in info["ch_names"] if ":" in name}:
        message = "MNE cannot store a ':' in a label, so the -ica.fif file has '_' in its place"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        mne.rename_channels(info, renamed, allow_duplicates=True)
    return info
