"""The data that ICA is timed on, and anymat's fit of it."""

import functools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import command
from bench.ica import quality, recordings
from bench.ica.quality import Array
from bench.options import DATA_DIR, Options
from bench.table import Table
from examples import simulated_eeg
from examples.edf_writer import write_edf
from examples.scalp import LABELS

GROUPS = {
    "target": ["32x30000", "64x300000", "128x1000000"],
    "real": ["S001R04.edf", "Subject00_1.edf", "eeglab_data.fdt"],
    "untuned": ["19x50001", "21x91003", "61x150001", "306x200003", "512x200001"],
    "scaled": ["32x3000", "64x30000", "128x100000", "32x300000"],
    "long": ["simulated-20min"],
}
EEGLAB_CHANNELS = 32


@dataclass(frozen=True)
class Case:
    name: str
    # What anymat is given.
    path: Path
    # Known for mixtures only.
    mixing: Array | None = None
    # A decomposition that another program made of the same samples.
    binica_unmixing: Array | None = None

    def fit(
        self, device: str, flags: Sequence[object] = (), environment: Mapping[str, str] | None = None
    ) -> tuple[command.Outcome, Array]:
        """Runs `anymat ica`, and gives its unmixing too."""
        with tempfile.TemporaryDirectory() as out:
            outcome = command.run(["ica", self.path, "--out", out, "--device", device, *flags], environment)
            return outcome, np.load(Path(out) / "unmixing.npy")

    @functools.cached_property
    def problem(self) -> tuple[Array, int]:
        """The samples that anymat fits by default, and into how many components."""
        choices = self.fit("cpu", ["--max-steps", 1])[0].result
        if self.path.suffix == ".npy":
            return np.load(self.path), choices["components"]
        samples = recordings.highpass_1hz(*recordings.read_edf(self.path, choices["channels"]))
        return samples, choices["components"]

    def quality(self, unmixing: Array) -> float:
        if self.mixing is None:
            return quality.mutual_information_reduction(unmixing, self.problem[0])
        return quality.amari(unmixing, self.mixing)

    @property
    def measure(self) -> str:
        return "bits" if self.mixing is None else "Amari"


def selected(groups: list[str], options: Options, table: Table) -> Iterator[Case]:
    for group in groups:
        for name in GROUPS[group]:
            if not options.selects(name, group):
                continue
            if group == "real" and not (DATA_DIR / "eeg" / name).exists():
                table.skip(name, f"not in {DATA_DIR / 'eeg'}; set ANYMAT_TEST_DATA")
            else:
                yield {"real": real_case, "long": simulated_case}.get(group, mixture_case)(
                    name, options.scratch
                )


def mixture_case(name: str, scratch: Path) -> Case:
    """`name` is CHANNELSxSAMPLES."""
    path, mixing_path = scratch / f"{name}.npy", scratch / f"{name}.mixing.npy"
    if not path.exists():
        channels, samples = map(int, name.split("x"))
        data, mixing = quality.mixture(channels, samples, seed=0)
        np.save(path, data)
        np.save(mixing_path, mixing)
    return Case(name, path, mixing=np.load(mixing_path))


def real_case(name: str, scratch: Path) -> Case:
    source = DATA_DIR / "eeg" / name
    if source.suffix == ".edf":
        return Case(name, source)
    path = scratch / f"{name}.npy"
    np.save(path, recordings.read_floats(source, EEGLAB_CHANNELS, "<f4"))
    weights, sphere = (
        recordings.read_floats(source.with_suffix(suffix), EEGLAB_CHANNELS, "<f8")
        for suffix in (".binica.wts", ".binica.sph")
    )
    return Case(name, path, binica_unmixing=weights @ sphere)


def simulated_case(name: str, scratch: Path) -> Case:
    path = scratch / f"{name}.edf"
    write_edf(path, simulated_eeg.simulate(seconds=20 * 60)[0], LABELS, simulated_eeg.RATE)
    return Case(name, path)
