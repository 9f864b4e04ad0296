"""A night's EEG and chin EMG with known sleep stages, and the band powers that stages are scored from."""

import itertools

import numpy as np
from numpy.typing import NDArray

from examples.scalp import Array
from examples.waveforms import Waveforms

Labels = NDArray[np.int64]

RATE = 100
EPOCH_SECONDS = 10
STAGES = ["wake", "light", "deep", "REM"]
# One cycle of sleep: each bout's stage and its usual minutes.
CYCLE = [("wake", 10), ("light", 20), ("deep", 25), ("light", 15), ("REM", 20)]
# By name: the band in Hz, and its microvolts in each of STAGES.
RHYTHMS: dict[str, tuple[tuple[float, float], list[float]]] = {
    "delta": ((0.5, 4), [12, 24, 60, 13]),
    "theta": ((4, 8), [8, 13, 15, 15]),
    "alpha": ((8, 12), [18, 6, 5, 7]),
    "spindles": ((12, 15), [4, 11, 6, 3]),
    "beta": ((15, 30), [8, 4, 3, 6]),
    "gamma": ((30, 45), [4, 2, 1.5, 3]),
}
MUSCLE_MICROVOLTS: list[float] = [20, 9, 8, 3]


def hypnogram(epochs: int, random: np.random.Generator) -> Labels:
    """Each epoch's place in STAGES."""
    stages: list[int] = []
    bouts = itertools.cycle(CYCLE)
    while len(stages) < epochs:
        stage, minutes = next(bouts)
        stages += [STAGES.index(stage)] * round(random.gamma(8, minutes / 8) * 60 / EPOCH_SECONDS)
    return np.array(stages[:epochs])


def simulate_night(hours: float, seed: int = 0) -> tuple[Array, Array, Labels]:
    """The EEG, the EMG, and the stage of each epoch."""
    random = np.random.default_rng(seed)
    stages = hypnogram(round(hours * 3600 / EPOCH_SECONDS), random)
    waves = Waveforms(len(stages) * EPOCH_SECONDS, RATE, random)

    def activity(band: tuple[float, float], microvolts: list[float]) -> Array:
        # Epochs of one stage differ too, so that no single band tells the stages apart.
        size = np.take(microvolts, stages) * random.lognormal(0, 0.25, len(stages))
        return np.asarray(np.repeat(size, EPOCH_SECONDS * RATE) * waves.noise(*band))

    eeg = 5 * waves.noise(0.5, 45, slope=1) + sum(activity(*rhythm) for rhythm in RHYTHMS.values())
    return eeg, activity((10, 45), MUSCLE_MICROVOLTS), stages


def band_powers(eeg: Array, emg: Array, spread: float) -> Array:
    """A column for each epoch: the log power of each rhythm and of the muscle, centred, with that spread."""
    length = EPOCH_SECONDS * RATE
    spectra = np.abs(np.fft.rfft(eeg.reshape(-1, length) * np.hanning(length))) ** 2
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    powers = [spectra[:, (low <= hertz) & (hertz < high)].sum(axis=1) for (low, high), _ in RHYTHMS.values()]
    logs = np.log([*powers, emg.reshape(-1, length).var(axis=1)])
    return np.asarray(spread * (logs - logs.mean(axis=1, keepdims=True)) / logs.std(axis=1, keepdims=True))
