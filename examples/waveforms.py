"""Time courses of what EEG electrodes pick up, each of about unit size."""

import numpy as np

from examples.scalp import Array


class Waveforms:
    def __init__(self, seconds: int, rate: int, random: np.random.Generator) -> None:
        self.seconds, self.rate, self.random = seconds, rate, random
        self.time = np.arange(seconds * rate) / rate

    def noise(self, low: float, high: float, slope: float = 0) -> Array:
        """Gaussian noise between two frequencies, whose power falls as 1 / f^slope."""
        frequencies = np.fft.rfftfreq(len(self.time), 1 / self.rate)
        gain = ((low <= frequencies) & (frequencies <= high)) / np.maximum(frequencies, low) ** (slope / 2)
        signal = np.fft.irfft(gain * np.fft.rfft(self.random.standard_normal(len(self.time))), len(self.time))
        return np.asarray(signal / signal.std())

    def bursts(self, carrier: Array, depth: float) -> Array:
        """`carrier`, waxing and waning over a second or two."""
        signal = carrier * np.exp(depth * self.noise(0.02, 0.6))
        return np.asarray(signal / signal.std())

    def blinks(self) -> Array:
        """The lid closes faster than it opens."""
        lag = np.arange(0, 0.6, 1 / self.rate)
        shape = lag**3 * np.exp(-lag / 0.035)
        return self._repeat(shape / shape.max(), interval=4, regularity=3, size_spread=0.2)

    def gaze(self) -> Array:
        """Fixations joined by saccades of 40 ms."""
        saccades = self._event_times(interval=1.5, regularity=2)
        directions = self.random.laplace(scale=0.7, size=len(saccades) + 1)
        ramp = np.hanning(round(0.04 * self.rate) + 2)
        return np.convolve(directions[np.searchsorted(saccades, self.time)], ramp / ramp.sum(), "same")

    def heartbeat(self) -> Array:
        lag = np.arange(0, 0.7, 1 / self.rate)
        # The P, Q, R, S and T waves: height, time and width.
        waves = [
            (0.12, 0.1, 0.025),
            (-0.15, 0.23, 0.01),
            (1, 0.26, 0.011),
            (-0.25, 0.29, 0.01),
            (0.3, 0.5, 0.05),
        ]
        shape = np.sum(
            [height * np.exp(-0.5 * ((lag - at) / width) ** 2) for height, at, width in waves], axis=0
        )
        return self._repeat(shape, interval=0.87, regularity=400, size_spread=0.05)

    def mains(self, frequency: float) -> Array:
        """A sine whose phase wanders, as the grid's does."""
        return np.asarray(np.sin(2 * np.pi * frequency * self.time + self.noise(0.005, 0.05)))

    def _event_times(self, interval: float, regularity: float) -> Array:
        gaps = self.random.gamma(regularity, interval / regularity, int(2 * self.seconds / interval))
        times = np.cumsum(gaps)
        return times[times < self.seconds]

    def _repeat(self, shape: Array, interval: float, regularity: float, size_spread: float) -> Array:
        starts = (self._event_times(interval, regularity) * self.rate).astype(int)
        impulses = np.zeros(len(self.time))
        impulses[starts] = self.random.normal(1, size_spread, len(starts))
        return np.convolve(impulses, shape)[: len(self.time)]
