"""The networks in anymat.nets."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymat import nets
from bench.nets.cases import Batch, Design


class Network(nets.Module):
    def __init__(self, design: Design, device: str, per_step: bool = False) -> None:
        self.design = design
        self.words = nets.Embedding(design.vocabulary, design.embedding, device=device)
        if design.features:
            self.features = nets.Embedding(design.features[0], design.features[2], device=device)
        cell: Any = (
            functools.partial(nets.LSTM, peepholes=design.peepholes) if design.cell == "LSTM" else nets.GRU
        )
        sizes = design.inputs, design.hidden, design.layers
        self.encoder = cell(*sizes, bidirectional=design.bidirectional, per_step=per_step, device=device)
        self.output = nets.Linear(design.outputs, design.classes, device=device)
        if design.head == "crf":
            self.crf = nets.CRF(design.classes, device=device)
        self.optimizer = nets.Adam(self.parameters(), 2e-3, weight_decay=8e-4, clip_value=25)

    def scores(self, batch: Batch) -> Any:
        words = nets.Ragged(batch.words, batch.offsets)
        x = self.words(words)
        if batch.features is not None:
            x = nets.concatenate([x, self.features(batch.features)])
        x = self.encoder(x)[0]
        return self.output(x if self.design.head == "crf" else x.last())

    def loss(self, batch: Batch) -> Any:
        return (self.crf if self.design.head == "crf" else nets.cross_entropy)(
            self.scores(batch), batch.labels
        )

    def learn(self, batch: Batch) -> None:
        self.loss(batch).backward()
        self.optimizer.step()

    def predict(self, batch: Batch) -> Any:
        with nets.no_grad():
            scores = self.scores(batch)
            return self.crf.decode(scores).values if self.design.head == "crf" else scores

    def outcome(self, batch: Batch, trains: bool) -> NDArray[Any]:
        """The predictions, or the gradient that has come the longest way."""
        if not trains:
            return np.asarray(self.predict(batch))
        self.loss(batch).backward()
        return np.asarray(self.encoder.weight_hh_l0.grad)
