"""Outputs against NumPy, and gradients against float64 finite differences."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from anymat import nets

LENGTHS = [3, 0, 1, 5]
OFFSETS = np.cumsum([0, *LENGTHS])
TOKENS = sum(LENGTHS)


@pytest.fixture
def rng():
    nets.manual_seed(0)
    return np.random.default_rng(0)


def weights(rng, device, *shape):
    return nets.Variable(rng.normal(size=shape), requires_grad=True, device=device)


def check_gradients(compute, variables, rng):
    """Along two random directions for each variable."""

    def loss():
        nets.manual_seed(1)
        result = compute()
        result = result.values if isinstance(result, nets.Ragged) else result
        return (result * np.random.default_rng(1).normal(size=result.shape)).sum()

    loss().backward()
    for variable in variables * 2:
        start, direction = np.array(variable.value), rng.normal(size=variable.value.shape)
        ends = []
        for step in (1e-6, -1e-6, 0):
            variable.value[...] = start + step * direction
            ends.append(loss().item())
        slope = np.vdot(variable.grad, direction)
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6, abs=1e-7)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


EXPRESSIONS = {
    "broadcast": (lambda a, b, c: (a + b) * c - b / (2 + c * c) - 1 / (3 + a * a), None),
    "products": (lambda a, b, c: a.T @ a @ b.T + (-c).sum(), None),
    "slices": (lambda a, b, c: a[1:3, 1:] * a[0][1] + a[-1].mean(), None),
    "means": (
        lambda a, b, c: a.mean(0) * a.sum(1),
        lambda a, b, c: a.mean(0, keepdims=True) * a.sum(1, keepdims=True),
    ),
    "activations": (
        lambda a, b, c: nets.tanh(a) + nets.sigmoid(b) * nets.relu(a) + nets.log(1 + nets.exp(c)),
        lambda a, b, c: np.tanh(a) + np.maximum(a, 0) / (1 + np.exp(-b)) + np.log1p(np.exp(c)),
    ),
    "softmax": (lambda a, b, c: nets.softmax(a), lambda a, b, c: softmax(a, 1)),
    "joins": (
        lambda a, b, c: nets.concatenate([nets.concatenate([a, b], 0)[1:], c, a]),
        lambda a, b, c: np.hstack([np.vstack([a, b])[1:], c, a]),
    ),
    "cross_entropy": (
        lambda a, b, c: nets.cross_entropy(a, [2, 0, 1, 2], "none"),
        lambda a, b, c: -np.log(softmax(a, 1)[range(4), [2, 0, 1, 2]]),
    ),
    "squared_error": (
        lambda a, b, c: nets.squared_error(a, b * c),
        lambda a, b, c: np.mean((a - b * c) ** 2),
    ),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expressions(name, device, rng):
    compute, reference = EXPRESSIONS[name]
    operands = [weights(rng, device, *shape) for shape in [(4, 3), (1, 3), (4, 1)]]
    assert_allclose(compute(*operands), (reference or compute)(*(x.numpy() for x in operands)), atol=1e-12)
    check_gradients(lambda: compute(*operands) + sum(x.sum() for x in operands), operands, rng)


def windows(x, size, before):
    padded = np.pad(x, [(before, size), (0, 0)])
    return np.hstack([padded[i : i + len(x)] for i in range(size)])


PER_SEQUENCE = {
    "first": (nets.Ragged.first, lambda x: x[:1]),
    "last": (nets.Ragged.last, lambda x: x[-1:]),
    "sum": (nets.Ragged.sum, lambda x: x.sum(0)),
    "mean": (nets.Ragged.mean, lambda x: x.mean(0)),
    "max": (nets.Ragged.max, lambda x: x.max(0)),
    "softmax": (nets.Ragged.softmax, lambda x: softmax(x, 0)),
    "window": (lambda x: x.window(4, 2), lambda x: windows(x, 4, 2)),
    "expand": (lambda x: x - x.expand(x.mean()), lambda x: x - x.mean(0)),
}


@pytest.mark.parametrize("name", PER_SEQUENCE)
def test_each_sequence_stands_alone(name, device, rng):
    compute, reference = PER_SEQUENCE[name]
    x = nets.Ragged(weights(rng, device, TOKENS, 70), OFFSETS)
    found = compute(x)
    for one, result in zip(
        x.to_list(), found.to_list() if isinstance(found, nets.Ragged) else found.numpy(), strict=True
    ):
        assert_allclose(result.ravel(), reference(one).ravel() if len(one) else 0, atol=1e-12)
    check_gradients(lambda: compute(x), [x.values], rng)


@pytest.mark.parametrize(("width", "repeats"), [(2, 1), (130, 33), (33, 700), (3, 3000)])
def test_the_gradients_of_repeated_ids_are_summed(width, repeats, device, rng):
    embedding = nets.Embedding(70_000 // width, width, dtype=np.float64, device=device)
    table = embedding.weight.numpy()
    ids = rng.permutation([*rng.choice(rng.integers(len(table), size=200), 1000), *[0, 7] * repeats])
    gradient, found = rng.normal(size=(len(ids), width)), embedding(ids)
    assert_array_equal(found, table[ids])
    (found * gradient).sum().backward()
    expected = np.zeros_like(table)
    np.add.at(expected, ids, gradient)
    assert_allclose(embedding.weight.grad, expected, atol=1e-11)


@pytest.mark.parametrize("classes", [1, 257, 9000])
def test_cross_entropy_of_many_classes(classes, device, rng):
    x, wanted = weights(rng, device, classes, 5), rng.integers(classes, size=5)
    losses = nets.cross_entropy(x.T + 1000, wanted, "none")
    losses.sum().backward()
    shares = softmax(x.numpy(), 0)
    assert_allclose(losses, -np.log(shares[wanted, range(5)]), atol=1e-11)
    assert_allclose(x.grad, shares - (np.arange(classes)[:, None] == wanted), atol=1e-11)


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs", "bias"), [(1, 1, 1, False), (37, 64, 22, True), (5, 70, 33, True)]
)
def test_a_linear_layer(rows, inputs, outputs, bias, device, rng):
    layer, x = (
        nets.Linear(inputs, outputs, bias, dtype=np.float64, device=device),
        weights(rng, device, inputs, rows),
    )
    state = layer.state_dict()
    assert_allclose(layer(x.T), x.numpy().T @ state["weight"].T + state.get("bias", 0), atol=1e-12)
    check_gradients(lambda: layer(x.T).T, [x, *layer.parameters()], rng)


def test_dense_layers(device, rng):
    where = {"dtype": np.float64, "device": device}
    network = nets.Sequential(
        nets.Embedding(6, 2, **where),
        nets.Convolution(4, 5, 3, **where),
        nets.Dropout(0.3),
        nets.Linear(5, 2, **where),
    )
    ids = nets.Ragged(rng.integers(6, size=(TOKENS, 2)), OFFSETS)
    # Twice, so that two sets of rows are added.
    other = nets.Ragged(rng.integers(3, size=(TOKENS, 2)), OFFSETS)
    check_gradients(lambda: network(ids) * network(other), network.parameters(), rng)

    state = network.eval().state_dict()
    for one, found in zip(ids.to_list(), network(ids).to_list(), strict=True):
        near = windows(state["0.weight"][one].reshape(len(one), 4), 3, 1).reshape(len(one), 3, 4)
        hidden = np.einsum("twi,oiw->to", near, state["1.weight"]) + state["1.bias"]
        assert_allclose(found, hidden @ state["3.weight"].T + state["3.bias"], atol=1e-12)


@pytest.mark.parametrize(
    ("layer", "options"),
    [
        (nets.LSTM, {"peepholes": True, "bidirectional": True, "dropout": 0.2}),
        (nets.GRU, {"reset": "before", "reverse": True}),
        (nets.GRU, {"bias": False}),
        (nets.RNN, {}),
    ],
)
def test_recurrent_layers_with_state_in_and_out(layer, options, device, rng):
    layer = layer(3, 4, 2, dtype=np.float64, device=device, **options)
    x = nets.Ragged(weights(rng, device, TOKENS, 3), OFFSETS)
    is_pair = isinstance(layer, nets.LSTM)
    initial = [weights(rng, device, 4 if is_pair else 2, len(LENGTHS), 4) for _ in range(1 + is_pair)]

    def compute():
        _, state = layer(x, initial if is_pair else initial[0])
        output, state = layer(x, state)
        return output.sum()[:, :4] + (state[0][-1] * state[1][0] if is_pair else state[-1])

    check_gradients(compute, [x.values, *initial, *layer.parameters()], rng)


@pytest.mark.parametrize("per_step", [False, True])
def test_each_tokens_cell_state(per_step, device, rng):
    lstm = nets.LSTM(
        3, 4, 2, peepholes=True, bidirectional=True, per_step=per_step, dtype=np.float64, device=device
    )
    x = nets.Ragged(weights(rng, device, TOKENS, 3), OFFSETS)
    _, (_, final), cells = lstm(x, with_cells=True)
    assert_array_equal(cells.last()[:, :4], final[2])
    assert_array_equal(cells.first()[:, 4:], final[3])
    check_gradients(lambda: lstm(x, with_cells=True)[2], [x.values, *lstm.parameters()], rng)

    # A prefix ends in the cell state of its last token. In float32 a GPU takes its other path.
    lstm, tokens = nets.LSTM(3, 40, per_step=per_step, device=device), rng.normal(size=(9, 3))
    prefixes = lstm([tokens[:end] for end in range(1, 10)])[1][1][0]
    cells = lstm([tokens], with_cells=True)[2].values
    assert_allclose(cells, prefixes, atol=2e-3)
    gradients = []
    for result in prefixes, cells:
        lstm.zero_grad()
        result.sum().backward()
        gradients.append(lstm.weight_hh_l0.grad)
    assert_allclose(*gradients, atol=0.02 * np.abs(gradients[0]).max())


def test_states_keep_their_three_dimensions(device, rng):
    state = weights(rng, device, 2, 1, 3)
    values, matrix = state.numpy(), rng.normal(size=(3, 4))
    assert_allclose(state @ matrix, values @ matrix)
    assert_allclose(values[0] - state, values[0] - values)
    assert_array_equal(nets.concatenate([state, state]), np.concatenate([values, values], -1))
    for wrong in (lambda: state + values[:, 0], lambda: matrix[:, :2] @ state, lambda: state.T):
        with pytest.raises(ValueError, match="index"):
            wrong()


def test_a_batch_of_variables_keeps_their_gradients(device, rng):
    parts = [weights(rng, device, length, 3) for length in (2, 1)]
    check_gradients(lambda: nets.cross_entropy(-nets.Ragged.from_list(parts), [[0, 2], [1]]), parts, rng)


def path_scores(state, emissions):
    paths = np.array(list(itertools.product(range(emissions.shape[1]), repeat=len(emissions))))
    scores = state["start_transitions"][paths[:, 0]] + state["end_transitions"][paths[:, -1]]
    scores = scores + emissions[range(len(emissions)), paths].sum(1)
    return paths, scores + state["transitions"][paths[:, :-1], paths[:, 1:]].sum(1)


@pytest.mark.parametrize(("tags", "lengths"), [(1, [2]), (3, LENGTHS), (37, [3, 1])])
@pytest.mark.parametrize(("dtype", "scale"), [(np.float64, 1), (np.float64, 1000), (np.float32, 3)])
def test_a_crf_against_all_its_paths(tags, lengths, dtype, scale, device, rng):
    crf = nets.CRF(tags, dtype=dtype, device=device)
    crf.load_state_dict({name: scale * rng.normal(size=x.shape) for name, x in crf.named_parameters()})
    values = nets.Variable(scale * rng.normal(size=(sum(lengths), tags)), True, dtype=dtype, device=device)
    x = nets.Ragged(values, np.cumsum([0, *lengths]))
    gold = [rng.integers(tags, size=length) for length in lengths]
    state = {name: array.astype(float) for name, array in crf.state_dict().items()}
    results = zip(x.to_list(), gold, crf(x, gold, "none").numpy(), crf.decode(x).to_list(), strict=True)
    for emissions, wanted, loss, best in results:
        if len(emissions) == 0:
            assert (loss, len(best)) == (0, 0)
            continue
        paths, scores = path_scores(state, emissions)
        expected = (
            scores.max() + np.log(np.exp(scores - scores.max()).sum()) - scores[(paths == wanted).all(1)][0]
        )
        assert loss == pytest.approx(expected, abs=100 * scale * float(np.finfo(dtype).eps))
        assert_array_equal(best, paths[scores.argmax()])
    if scale == 1:
        check_gradients(lambda: crf(x, gold, "none"), [values, *crf.parameters()], rng)


def test_a_long_crf_keeps_its_digits_in_float32(device, rng):
    emissions, tags = 5 * rng.normal(size=(600, 5)), rng.integers(5, size=600)
    found = []
    for dtype in (np.float32, np.float64):
        nets.manual_seed(0)
        crf, x = (
            nets.CRF(5, dtype=dtype, device=device),
            nets.Variable(emissions, True, dtype=dtype, device=device),
        )
        crf.load_state_dict({name: np.full(own.shape, 0.5) for name, own in crf.named_parameters()})
        loss = crf(nets.Ragged(x, [0, 600]), tags)
        loss.backward()
        found.append([loss.item(), x.grad, crf.transitions.grad])
    for narrow, wide in zip(*found, strict=True):
        assert_allclose(narrow, wide, atol=1e-4 * np.abs(wide).max())


def forward_backward(state, emissions, gold):
    """One sequence's loss, its gradients for the emissions and the transitions, and the best path."""
    steps, ahead, behind = state["transitions"], emissions.copy(), np.zeros_like(emissions)
    ahead[0] += state["start_transitions"]
    ahead[-1] += state["end_transitions"]
    own, best = ahead.copy(), ahead.copy()
    for t in range(1, len(own)):
        ahead[t] += np.logaddexp.reduce(ahead[t - 1][:, None] + steps)
        best[t] += (best[t - 1][:, None] + steps).max(0)
        behind[-t - 1] = np.logaddexp.reduce(steps + own[-t] + behind[-t], 1)
    total, path, pairs = np.logaddexp.reduce(ahead[-1]), [best[-1].argmax()], np.zeros_like(steps)
    for t in reversed(range(1, len(own))):
        path.append((best[t - 1] + steps[:, path[-1]]).argmax())
        pairs += np.exp(ahead[t - 1][:, None] + steps + own[t] + behind[t] - total)
        pairs[gold[t - 1], gold[t]] -= 1
    loss = total - own[range(len(own)), gold].sum() - steps[gold[:-1], gold[1:]].sum()
    return loss, np.exp(ahead + behind - total) - np.eye(len(steps))[gold], pairs, path[::-1]


# A GPU keeps the transitions of few tags in registers, and the scores of short sequences in shared memory.
@pytest.mark.parametrize(("tags", "lengths"), [(22, [9, 1, 1400]), (128, [5, 2]), (150, [1, 6])])
def test_a_crf_of_many_tags(tags, lengths, device, rng):
    crf, scales = nets.CRF(tags, device=device), 1 + rng.random(len(lengths))
    crf.load_state_dict({name: rng.normal(size=x.shape) for name, x in crf.named_parameters()})
    values = nets.Variable(rng.normal(size=(sum(lengths), tags)), True, dtype=np.float32, device=device)
    x, gold = nets.Ragged(values, np.cumsum([0, *lengths])), [rng.integers(tags, size=n) for n in lengths]
    found = crf(x, gold, "none")
    (found * scales).sum().backward()
    state = {name: array.astype(float) for name, array in crf.state_dict().items()}
    results = [
        forward_backward(state, one.astype(float), own) for one, own in zip(x.to_list(), gold, strict=True)
    ]
    losses, slopes, pairs, paths = zip(*results, strict=True)
    slopes = [scale * one for scale, one in zip(scales, slopes, strict=True)]
    assert_allclose(found, losses, rtol=1e-5)
    assert_allclose(values.grad, np.vstack(slopes), atol=1e-4)
    assert_allclose(crf.transitions.grad, np.tensordot(scales, pairs, 1), atol=2e-3)
    assert_allclose(crf.start_transitions.grad, sum(one[0] for one in slopes), atol=1e-4)
    assert_allclose(crf.end_transitions.grad, sum(one[-1] for one in slopes), atol=1e-4)
    assert_array_equal(crf.decode(x).values, np.concatenate(paths))
