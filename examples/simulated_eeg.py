"""A 64-channel EEG recording, in microvolts, whose sources are known."""

from dataclasses import dataclass

import numpy as np

from examples.scalp import LABELS, Array, dipole_map, map_under
from examples.waveforms import Waveforms

RATE = 256
BACKGROUND_SOURCES = 40


@dataclass(frozen=True)
class Source:
    name: str
    course: Array
    scalp_map: Array


def known_sources(waves: Waveforms) -> list[Source]:
    eyes = np.array([[-0.35, 0.85, -0.15], [0.35, 0.85, -0.15]])
    blink_map = np.mean([dipole_map(eye, [0, 0.4, 1]) for eye in eyes], axis=0)
    gaze_map = np.mean([dipole_map(eye, [1, 0, 0]) for eye in eyes], axis=0)
    # Mains hum follows each electrode's contact, not the anatomy.
    contact = waves.random.lognormal(-0.7, 0.5, len(LABELS))
    return [
        Source("blinks", 180 * waves.blinks(), blink_map),
        Source("eye movements", 50 * waves.gaze(), gaze_map),
        Source("heartbeat", 35 * waves.heartbeat(), dipole_map([-0.3, 0.2, -3], [1, -0.4, 0.3])),
        Source("occipital alpha", 16 * waves.bursts(waves.noise(9, 11), 0.6), map_under("POz", 0.45)),
        Source("left mu", 9 * waves.bursts(waves.noise(10, 13), 0.7), map_under("C3", 0.35)),
        Source("right mu", 9 * waves.bursts(waves.noise(10, 13), 0.7), map_under("C4", 0.35)),
        Source("frontal theta", 9 * waves.bursts(waves.noise(5, 7), 0.6), map_under("Fz", 0.45)),
        Source("left jaw muscle", 10 * waves.bursts(waves.noise(20, 110), 1.1), map_under("T7", 0.15)),
        Source("right jaw muscle", 8 * waves.bursts(waves.noise(20, 110), 1.1), map_under("FT8", 0.15)),
        Source("50 Hz line noise", 8 * waves.mains(50), contact),
    ]


def background_source(waves: Waveforms) -> Source:
    """1/f activity of a random patch of cortex."""
    direction = waves.random.standard_normal(3)
    direction[2] = abs(direction[2])
    place = waves.random.uniform(0.45, 0.75) * direction / np.linalg.norm(direction)
    course = waves.random.uniform(3, 7) * waves.bursts(waves.noise(0.5, 70, slope=1.3), 0.35)
    return Source("background", course, dipole_map(place, direction + waves.random.standard_normal(3)))


def simulate(seconds: int = 360, seed: int = 0) -> tuple[Array, list[Source]]:
    """The samples (channels x time), and the sources that ICA should find in them."""
    waves = Waveforms(seconds, RATE, np.random.default_rng(seed))
    known = known_sources(waves)
    sources = known + [background_source(waves) for _ in range(BACKGROUND_SOURCES)]
    maps = np.array([source.scalp_map for source in sources])
    samples = maps.T @ np.array([source.course for source in sources])
    for channel in samples:
        offset, drift = waves.random.normal(0, 40), 15 * waves.noise(0.005, 0.2, slope=2)
        channel += offset + drift + waves.random.normal(0, 0.7, len(channel))
    return samples, known
