"""The networks and batches that are timed."""

import functools
import statistics
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.options import DATA_DIR

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Design:
    cell: str = "LSTM"
    hidden: int = 512
    layers: int = 2
    vocabulary: int = 30_000
    embedding: int = 128
    classes: int = 2
    # The features beside each word: how many there are, how many a token has, and their width.
    features: tuple[int, int, int] | None = None
    bidirectional: bool = False
    peepholes: bool = False
    # last, max or crf.
    head: str = "last"
    dropout: float = 0

    @property
    def inputs(self) -> int:
        return self.embedding + (self.features[1] * self.features[2] if self.features else 0)

    @property
    def outputs(self) -> int:
        return self.hidden * (2 if self.bidirectional else 1)

    def flops_per_token(self) -> int:
        """Of the recurrent layers' forward pass."""
        widths = self.inputs + (self.layers - 1) * self.outputs + self.layers * self.hidden
        return 2 * (4 if self.cell == "LSTM" else 3) * self.outputs * widths


@dataclass(frozen=True)
class Batch:
    lengths: Ids
    words: Ids
    features: Ids | None
    # For each sequence, or for a CRF each token.
    labels: Ids

    @functools.cached_property
    def offsets(self) -> Ids:
        return np.cumsum([0, *self.lengths])

    @staticmethod
    def draw(design: Design, lengths: Any, seed: int = 0) -> "Batch":
        """Ids follow Zipf's law where they stand for real text, and are else spread evenly."""
        rng, tokens = np.random.default_rng(seed), int(np.sum(lengths))

        def zipf(count: int, size: tuple[int, ...]) -> Ids:
            return np.asarray(count ** rng.random(size), np.int64) - 1

        real = design.features
        return Batch(
            np.asarray(lengths, np.int64),
            zipf(design.vocabulary, (tokens,)) if real else rng.integers(design.vocabulary, size=tokens),
            zipf(real[0], (tokens, real[1])) if real else None,
            rng.integers(design.classes, size=tokens if design.head == "crf" else len(lengths)),
        )


def log_normal_lengths(count: int, median: float, deviation: float) -> Ids:
    normal = statistics.NormalDist(0, deviation)
    return np.array([median * np.exp(normal.inv_cdf((i + 0.5) / count)) for i in range(count)], np.int64)


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    design: Design
    lengths: Any
    trains: bool = True
    # The speed-up on PyTorch's CUDA graph that a GPU is to reach.
    target: float | None = None

    @property
    def flops(self) -> int:
        return self.design.flops_per_token() * int(np.sum(self.lengths)) * (3 if self.trains else 1)

    def shrunk(self) -> "Case":
        """The same calls in a few milliseconds."""
        design = replace(self.design, hidden=16, vocabulary=50, embedding=8)
        return Case(f"tiny-{self.name}", "tiny", design, np.asarray(self.lengths)[::8] // 16 + 1, self.trains)


TAGGER = Design("LSTM", 100, 1, 17_000, 100, 22, (50, 1, 32), bidirectional=True, head="crf")
# As CoNLL-2000's: a mean of 24 and a longest of about 70.
SENTENCES = log_normal_lengths(64, 21.5, 0.48)
CASES = [
    *(
        Case(f"lstm{hidden}x{batch}", "target", Design(hidden=hidden), [100] * batch, target=target)
        for hidden, batch, target in [
            (256, 64, 2),
            (512, 64, 2),
            (512, 256, 2),
            (1280, 64, 1.5),
            (1280, 256, 1.5),
        ]
    ),
    Case("gru512x64", "target", Design("GRU"), [100] * 64, target=2),
    Case("ragged512x64", "target", Design(), log_normal_lengths(64, 175, 0.75), target=3),
    Case("peepholes512x64", "target", Design(peepholes=True), [100] * 64, target=15),
    Case("crf100x64", "target", TAGGER, SENTENCES, target=3),
    Case("decode100x64", "target", TAGGER, SENTENCES, trains=False, target=10),
    *(Case(f"lstm{hidden}x64", "untuned", Design(hidden=hidden), [100] * 64) for hidden in (100, 300, 650)),
    *(
        Case(f"infer{hidden}x1", "inference", Design(hidden=hidden), [100], False)
        for hidden in (100, 300, 650)
    ),
    *(
        Case(f"lstm{hidden}x{batch}", "scaled", Design(hidden=hidden), [100] * batch)
        for hidden, batch in [(333, 37), (512, 6), (512, 640)]
    ),
]
# One of each kind, which show in seconds whether all runs. Only their names select them.
KINDS = [
    "lstm512x64",
    "gru512x64",
    "ragged512x64",
    "peepholes512x64",
    "crf100x64",
    "decode100x64",
    "infer100x1",
]
TINY_CASES = [case.shrunk() for case in CASES if case.name in KINDS]

# The command's name for the model, and the target of its score.
TEXTS = {
    "sst2": ("classifier", "accuracy", 0.8),
    "trec": ("classifier", "accuracy", 0.88),
    "conll2000": ("tagger", "f1", 0.935),
}


def text_file(name: str, part: str) -> Path:
    return DATA_DIR / "text" / name / f"{part}.txt"
