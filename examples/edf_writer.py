"""Writes EEG as a plain EDF file."""

from pathlib import Path

import numpy as np

from examples.scalp import Array

DIGITAL_LIMIT = 32767


def write_edf(path: Path, microvolts: Array, labels: list[str], rate: int) -> None:
    """Stores channels x samples, a whole number of seconds long, in records of one second."""
    channels, seconds = len(labels), microvolts.shape[1] // rate
    limit = int(np.abs(microvolts).max()) + 1
    header: list[tuple[object, int]] = [
        (0, 8),  # version
        ("X X X X", 80),  # patient
        ("Startdate X X X simulation", 80),
        ("01.01.85", 8),
        ("00.00.00", 8),
        (256 * (channels + 1), 8),  # header size
        ("", 44),
        (seconds, 8),  # records
        (1, 8),  # seconds a record
        (channels, 4),
        *((label, 16) for label in labels),
    ]
    same_for_all_channels = [
        ("", 80),  # transducer
        ("uV", 8),
        (-limit, 8),
        (limit, 8),
        (-DIGITAL_LIMIT, 8),
        (DIGITAL_LIMIT, 8),
        ("", 80),  # filters
        (rate, 8),
        ("", 32),
    ]
    header += [field for field in same_for_all_channels for _ in labels]
    digital = np.rint(microvolts * (DIGITAL_LIMIT / limit)).astype("<i2")
    records = digital.reshape(channels, seconds, rate).swapaxes(0, 1)
    text = "".join(str(value).ljust(width) for value, width in header)
    path.write_bytes(text.encode("ascii") + records.tobytes())
