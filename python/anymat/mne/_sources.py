"""The components' time courses, computed only as far as the report looks at them."""

import itertools

import numpy as np
import scipy.fft
from numpy.typing import NDArray

Courses = NDArray[np.float32]

# Lengths are in seconds. For data without a rate, they are in so many samples.
NOMINAL_RATE = 256
SPECTRUM_SECONDS, MOST_SPECTRUM_WINDOWS = 2, 150
SAMPLES_PER_PIECE = 1 << 14


class Sources:
    def __init__(self, data: Courses, unmixing: NDArray[np.float64], sample_rate: float) -> None:
        """`data` is channels x samples, and centred. A rate of 0 is unknown."""
        self._data, self._unmixing = data, unmixing.astype(np.float32)
        self.count, self.samples = len(unmixing), data.shape[1]
        self.has_rate, self.rate = sample_rate > 0, sample_rate or NOMINAL_RATE

    def __getitem__(self, span: slice) -> Courses:
        return np.asarray(self._unmixing @ self._data[:, span])

    def middle(self, seconds: float, most_samples: int = 1 << 18) -> slice:
        length = min(max(round(seconds * self.rate), 16), most_samples, self.samples)
        return slice(first := (self.samples - length) // 2, first + length)

    def spectra(self) -> tuple[NDArray[np.float64], Courses]:
        """Frequencies and power densities, by Welch's method from windows all over the recording."""
        span = self.middle(SPECTRUM_SECONDS, 1 << 14)
        length = span.stop - span.start
        count = min(max(2 * self.samples // length - 1, 1), MOST_SPECTRUM_WINDOWS)
        taper = np.hanning(length + 2)[1:-1].astype(np.float32)
        power = np.zeros((self.count, length // 2 + 1), np.float32)
        for first in np.linspace(0, self.samples - length, count).astype(int):
            window = self[first : first + length]
            power += np.abs(scipy.fft.rfft((window - window.mean(axis=1, keepdims=True)) * taper)) ** 2
        power *= 2 / (count * self.rate * float(taper @ taper))
        return scipy.fft.rfftfreq(length, 1 / self.rate), power

    def strength(self, parts: int) -> Courses:
        """The root mean square in each of so many equal parts of the recording."""
        edges = np.linspace(0, self.samples, min(parts, self.samples) + 1).astype(int)
        squares = np.zeros((self.count, len(edges) - 1), np.float32)
        for part, (begin, end) in enumerate(itertools.pairwise(edges)):
            for first in range(begin, end, SAMPLES_PER_PIECE):
                piece = self[first : min(end, first + SAMPLES_PER_PIECE)]
                squares[:, part] += np.einsum("ij,ij->i", piece, piece) / (end - begin)
        return np.sqrt(squares)
