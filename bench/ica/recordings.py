"""Reads and filters EEG for the peers, with NumPy alone, so that quality can be measured anywhere."""

from pathlib import Path

import numpy as np

from bench.ica.quality import Array

# Of each signal's fields in an EDF header, in the order stored.
FIELD_WIDTHS = {"label": 16, "transducer": 80, "unit": 8, "low": 8, "high": 8}
FIELD_WIDTHS |= {"digital_low": 8, "digital_high": 8, "filters": 80, "samples": 8}


def read_edf(path: Path, labels: list[str]) -> tuple[Array, float]:
    """The named channels of an intact EDF file in its physical units, and their rate."""
    content = path.read_bytes()
    count, offset = int(content[252:256]), 256
    fields = {}
    for name, width in FIELD_WIDTHS.items():
        fields[name] = np.frombuffer(content, f"S{width}", count, offset)
        offset += width * count
    lengths = fields["samples"].astype(int)
    records = np.frombuffer(content, "<i2", offset=256 * (count + 1)).reshape(-1, lengths.sum())
    signals = np.split(records, np.cumsum(lengths), axis=1)
    stored_labels = [label.decode("latin-1").strip() for label in fields["label"]]
    picks = [stored_labels.index(label.strip()) for label in labels]
    low, high, digital_low, digital_high = (
        fields[name][picks, None].astype(float) for name in ("low", "high", "digital_low", "digital_high")
    )
    digital = np.array([signals[pick].ravel() for pick in picks])
    physical = low + (digital - digital_low) * (high - low) / (digital_high - digital_low)
    return physical, float(lengths[picks[0]]) / float(content[244:252])


def highpass_1hz(data: Array, rate: float) -> Array:
    """MNE's default filter for 1 Hz: a Hamming-windowed sinc of 3.3 s with half its gain at 0.5 Hz."""
    half = round(3.3 * rate) // 2
    lowpass = np.sinc(np.arange(-half, half + 1) / rate) * np.hamming(2 * half + 1)
    padded = np.pad(data, ((0, 0), (half, half)), "reflect", reflect_type="odd")
    drift = [np.convolve(channel, lowpass / lowpass.sum(), "valid") for channel in padded]
    return np.asarray(data - np.array(drift))


def read_floats(path: Path, channels: int, dtype: str) -> Array:
    """An EEGLAB matrix: column-major, without a header."""
    return np.ascontiguousarray(np.fromfile(path, dtype).reshape(-1, channels).T)
