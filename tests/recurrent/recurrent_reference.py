"""Recurrent layers in float64 NumPy, a sequence and a token at a time, and a case to try them on."""

from dataclasses import dataclass, field

import numpy as np
from anymat._core import _RecurrentStack, _SequenceLayout

import anymat as am

CELLS = ["lstm", "lstm+peepholes", "gru_reset_after", "gru_reset_before", "rnn_tanh", "rnn_relu"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(cell, weights, x, h, c):
    """The arrays may be complex, and have leading axes."""

    def times(matrix, vector):
        return (matrix @ vector[..., None])[..., 0]

    zeros = np.zeros(weights["weight_hh"].shape[-2])
    recurrent, recurrent_bias = weights["weight_hh"], weights.get("bias_hh", zeros)
    a = times(weights["weight_ih"], x) + weights.get("bias_ih", zeros)
    b = times(recurrent, h) + recurrent_bias
    if cell == "lstm":
        i, f, g, o = np.split(a + b, 4, axis=-1)
        p = np.split(weights.get("weight_peephole", np.zeros(3)), 3, axis=-1)
        c = sigmoid(f + p[1] * c) * c + sigmoid(i + p[0] * c) * np.tanh(g)
        return sigmoid(o + p[2] * c) * np.tanh(c), c
    if cell.startswith("gru"):
        r, z, _ = np.split(sigmoid(a + b), 3, axis=-1)
        reset = np.tile(r, 3) * b if cell.endswith("after") else times(recurrent, r * h) + recurrent_bias
        return z * h + (1 - z) * np.tanh(np.split(a + reset, 3, axis=-1)[2]), c
    return (np.tanh(a + b) if cell == "rnn_tanh" else (a + b) * ((a + b).real > 0)), c


@dataclass
class Case:
    cell: str
    lengths: list
    inputs: int = 3
    units: int = 5
    options: dict = field(default_factory=dict)
    with_state: bool = True

    def __post_init__(self):
        self.options = self.options | {"peepholes": self.cell.endswith("+peepholes")}
        self.cell = self.cell.removesuffix("+peepholes")
        self.layers = self.options.get("layers", 1)
        self.directions = 2 if self.options.get("bidirectional") else 1
        self.offsets = np.cumsum([0, *self.lengths]).tolist()
        self.states = ["hidden", "cell"] if self.cell == "lstm" else ["hidden"]
        rng = np.random.default_rng(0)
        shapes = self.stack().weight_shapes()
        self.weight_names = [name for name, _ in shapes]
        self.values = {name: rng.uniform(-1, 1, shape) / np.sqrt(self.units) for name, shape in shapes}
        self.values["input"] = rng.normal(size=(sum(self.lengths), self.inputs))
        self.state_shape = (self.layers * self.directions * len(self.lengths), self.units)
        if self.with_state:
            self.values |= {name: rng.uniform(-1, 1, self.state_shape) for name in self.states}
        # The loss is the sum of the results times these.
        self.factors = {"output": rng.normal(size=(sum(self.lengths), self.directions * self.units))}
        self.factors |= {name: rng.normal(size=self.state_shape) for name in self.states}

    def stack(self, **options):
        return _RecurrentStack(self.cell, self.inputs, self.units, **(self.options | options))

    def run(self, device, dtype, layout=None, dropout_seed=None, **options):
        """The engine's results, and its gradients, by name."""
        values = {name: am.asarray(x.astype(dtype), device=device) for name, x in self.values.items()}
        stack = self.stack(**options)
        *results, kept = stack.forward(
            [values[name] for name in self.weight_names],
            values["input"],
            layout or _SequenceLayout.ragged(self.offsets),
            values.get("hidden"),
            values.get("cell"),
            keep=True,
            dropout_seed=dropout_seed,
        )
        factors = [am.asarray(x.astype(dtype), device=device) for x in self.factors.values()]
        *of_inputs, of_weights = stack.backward(kept, *factors, of_state=self.with_state, keep=False)
        return (
            as_numpy(["output", "hidden", "cell"], results),
            as_numpy(["input", "hidden", "cell", *self.weight_names], of_inputs + of_weights),
        )

    def expected(self, values=None):
        values = values or self.values
        leading = values["input"].shape[:-2]
        state = {
            name: values.get(name, np.zeros(leading + self.state_shape, values["input"].dtype)).copy()
            for name in ("hidden", "cell")
        }
        x = values["input"]
        for layer in range(self.layers):
            outputs = [self.sweep(values, x, state, layer, side) for side in range(self.directions)]
            x = np.concatenate(outputs, axis=-1)
        return {"output": x} | {name: state[name] for name in self.states}

    def sweep(self, values, x, state, layer, side):
        suffix = f"_l{layer}" + "_reverse" * side
        weights = {name.removesuffix(suffix): w for name, w in values.items() if name.endswith(suffix)}
        output = np.zeros((*x.shape[:-1], self.units), x.dtype)
        for sequence in range(len(self.lengths)):
            index = (layer * self.directions + side) * len(self.lengths) + sequence
            h, c = state["hidden"][..., index, :], state["cell"][..., index, :]
            rows = range(self.offsets[sequence], self.offsets[sequence + 1])
            for row in reversed(rows) if side or self.options.get("reverse") else rows:
                h, c = step(self.cell, weights, x[..., row, :], h, c)
                output[..., row, :] = h
            state["hidden"][..., index, :], state["cell"][..., index, :] = h, c
        return output

    def loss(self, results):
        return sum((results[name] * factor).sum(axis=(-2, -1)) for name, factor in self.factors.items())

    def expected_slopes(self):
        """For each value a random direction, and the loss's slope along it, by an imaginary difference."""
        rng = np.random.default_rng(1)
        directions = {name: rng.normal(size=x.shape) for name, x in self.values.items()}
        moved = {
            name: np.stack([x + 1e-20j * directions[name] * (name == other) for other in directions])
            for name, x in self.values.items()
        }
        slopes = self.loss(self.expected(moved)).imag * 1e20
        return {name: (directions[name], slope) for name, slope in zip(directions, slopes, strict=True)}


def as_numpy(names, matrices):
    return {name: x.numpy().copy() for name, x in zip(names, matrices, strict=True) if x is not None}


def assert_close(found, expected, tolerance):
    """Each array to within a share of its largest element."""
    assert found.keys() == expected.keys()
    for name, x in expected.items():
        bound = tolerance * np.abs(x).max(initial=0)
        np.testing.assert_allclose(found[name], x, rtol=0, atol=bound, equal_nan=False, err_msg=name)


def assert_same(found, expected):
    assert_close(found, expected, 0)
