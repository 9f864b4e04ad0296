"""A 64-electrode cap on a spherical head of radius 1: x points right, y to the nose, z up."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

LABELS = """Fp1 Fpz Fp2 AF7 AF3 AFz AF4 AF8 F7 F5 F3 F1 Fz F2 F4 F6 F8 FT7 FC5 FC3 FC1 FCz FC2 FC4 FC6 FT8
    T7 C5 C3 C1 Cz C2 C4 C6 T8 TP7 CP5 CP3 CP1 CPz CP2 CP4 CP6 TP8 P9 P7 P5 P3 P1 Pz P2 P4 P6 P8 P10
    PO7 PO3 POz PO4 PO8 O1 Oz O2 Iz""".split()  # noqa: SIM905
MASTOIDS = ["TP9", "TP10"]
# The 10-10 system spaces its rows by a tenth of the arc from nasion to inion.
TENTH = np.pi / 10
ROWS = {"Fp": 4, "AF": 3, "F": 2, "FC": 1, "FT": 1, "C": 0, "T": 0}
ROWS |= {"CP": -1, "TP": -1, "P": -2, "PO": -3, "O": -4, "I": -5}


def position(label: str) -> Array:
    """Where a 10-10 label lies: on the arc from the midline to the ring through Fpz, T7 and Oz."""
    letters, column, _ = re.split(r"(\d+|z)$", label)
    forward = ROWS[letters] * TENTH
    midline = np.array([0, np.sin(forward), np.cos(forward)])
    if column == "z":
        return midline
    number = int(column)
    side = -1 if number % 2 else 1
    radius = np.sin(4 * TENTH)
    ring = np.array([side * radius * np.cos(forward), radius * np.sin(forward), np.cos(4 * TENTH)])
    way = 1 if letters in ("Fp", "O") else (number + 1) // 2 / 4
    arc = np.arccos(midline @ ring)
    return np.asarray((np.sin((1 - way) * arc) * midline + np.sin(way * arc) * ring) / np.sin(arc))


def dipole_map(place: ArrayLike, moment: ArrayLike) -> Array:
    """A current dipole's potential at each electrode against linked mastoids, scaled to a peak of 1."""
    offsets = np.array([position(label) for label in LABELS + MASTOIDS]) - np.asarray(place)
    potentials = offsets @ np.asarray(moment) / np.linalg.norm(offsets, axis=1) ** 3
    referenced = potentials[: len(LABELS)] - potentials[len(LABELS) :].mean()
    return np.asarray(referenced / np.abs(referenced).max())


def map_under(label: str, depth: float) -> Array:
    """The map of a dipole that points at an electrode from `depth` below it."""
    return dipole_map((1 - depth) * position(label), position(label))
