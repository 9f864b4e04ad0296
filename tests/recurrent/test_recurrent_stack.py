"""The engine's recurrent layers, on each device and path, against NumPy in float64."""

import numpy as np
import pytest
from anymat._core import _RecurrentStack, _SequenceLayout
from recurrent_reference import CELLS, Case, assert_close, assert_same

import anymat as am

LENGTHS = [3, 0, 7, 1, 7, 2, 0, 4, 5, 1, 2]
DEEP = {"layers": 2, "bidirectional": True}
PATHS = {"tuned": {}, "per_step": {"per_step": True, "full_precision": True}}
each_cell = pytest.mark.parametrize("cell", CELLS)
each_path = pytest.mark.parametrize("path", PATHS)


def tolerances(device, path, cell=""):
    """In float32, for results and for gradients: a GPU's tuned path multiplies in float16, then bfloat16."""
    if device == "cpu" or path == "per_step":
        return 5e-6, 1e-5
    return (1e-2 if cell == "rnn_relu" else 2e-3), 2e-2


def check_float64(case, device, path):
    exact, exact_gradients = case.run(device, np.float64, **PATHS[path])
    assert_close(exact, case.expected(), 1e-12)
    slopes = case.expected_slopes()
    assert exact_gradients.keys() == slopes.keys()
    for name, (direction, slope) in slopes.items():
        assert np.vdot(exact_gradients[name], direction) == pytest.approx(slope, rel=1e-9, abs=1e-11), name
    return exact, exact_gradients


def check(case, device, path):
    exact, exact_gradients = check_float64(case, device, path)
    results, gradients = case.run(device, np.float32, **PATHS[path])
    of_results, of_gradients = tolerances(device, path, case.cell)
    assert_close(results, exact, of_results)
    assert_close(gradients, exact_gradients, of_gradients)


@each_cell
@each_path
def test_stacked_two_way_layers_on_a_ragged_batch(device, cell, path):
    check(Case(cell, LENGTHS, options=DEEP), device, path)


@each_cell
@each_path
def test_a_reversed_layer_without_bias_or_initial_state(device, cell, path):
    check(Case(cell, LENGTHS, options={"reverse": True, "bias": False}, with_state=False), device, path)


@pytest.mark.parametrize(
    ("cell", "lengths", "inputs", "units"),
    [
        ("lstm+peepholes", [2] * 40 + [1] * 35 + [3], 7, 33),
        ("gru_reset_before", [3] * 13 + [2] * 6, 1, 64),
        ("gru_reset_after", [9], 17, 100),
        ("lstm", [1], 4, 16),
        ("lstm", [0, 0], 3, 5),
        ("gru_reset_after", [], 3, 5),
    ],
)
def test_odd_sizes(device, cell, lengths, inputs, units):
    check(Case(cell, lengths, inputs, units), device, "tuned")


@pytest.mark.parametrize(
    ("cell", "lengths", "inputs", "units"),
    [
        ("lstm", [1] * 140 + [3] * 9, 130, 512),
        ("gru_reset_before", [2] * 19 + [3], 9, 650),
        ("lstm+peepholes", [4] * 9 + [2] * 150 + [1] * 30, 9, 650),
        ("gru_reset_after", [3] * 5 + [1] * 4, 9, 1100),
        ("rnn_tanh", [5] * 1500 + [2] * 4000, 3, 70),
    ],
)
def test_layers_and_batches_that_a_gpu_takes_in_parts(device, cell, lengths, inputs, units):
    case = Case(cell, lengths, inputs, units)
    exact = case.run("cpu", np.float64, per_step=True)
    for found, expected, tolerance in zip(
        case.run(device, np.float32), exact, tolerances(device, "tuned"), strict=True
    ):
        assert_close(found, expected, tolerance)


def test_stacked_layers_in_parts_on_many_tokens(device):
    case = Case("lstm", [3] * 9000, 5, 100, options={"layers": 2})
    exact = case.run("cpu", np.float64)
    for found, expected, tolerance in zip(
        case.run(device, np.float32), exact, tolerances(device, "tuned"), strict=True
    ):
        assert_close(found, expected, tolerance)


@pytest.mark.parametrize("large", ["input", "weight_ih_l0"])
def test_a_feature_in_units_beyond_float16_on_many_tokens(device, large):
    case = Case("lstm", [4] * 2700, 7, 100, options=DEEP)
    small = "input" if large != "input" else "weight_ih_l0"
    case.values[large][:, 2] *= 1e9
    case.values[small][:, 2] /= 1e9
    if large == "input":
        case.values["weight_ih_l0_reverse"][:, 2] /= 1e9
    exact = case.run("cpu", np.float64)
    for found, expected, tolerance in zip(
        case.run(device, np.float32), exact, tolerances(device, "tuned"), strict=True
    ):
        assert_close(found, expected, tolerance)


def test_a_single_unit(device):
    check_float64(Case("rnn_tanh", [4, 5], inputs=1, units=1), device, "tuned")


@each_cell
def test_each_element_of_each_gradient_against_finite_differences(cell):
    case = Case(cell, [2, 0, 3], inputs=2, units=2)
    _, gradients = case.run("cpu", np.float64)
    for name, x in case.values.items():
        nudges = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
        copies = {other: np.stack([value] * x.size) for other, value in case.values.items()}
        above, below = (case.loss(case.expected(copies | {name: x + sign * nudges})) for sign in (1, -1))
        np.testing.assert_allclose(gradients[name].ravel(), (above - below) / 2e-6, atol=1e-8, err_msg=name)


@each_path
def test_a_sequence_does_not_depend_on_its_batch_mates(device, path):
    case = Case("lstm", LENGTHS, options=DEEP, with_state=False)
    x, own = case.values["input"], slice(*case.offsets[7:9])
    alone = Case("lstm", [4], options=DEEP, with_state=False)
    alone.values["input"] = x[own].copy()
    x[:] = np.nan
    x[own] = alone.values["input"]
    results, _ = case.run(device, np.float32, **PATHS[path])
    found = {
        name: results[name][own if name == "output" else slice(7, None, len(LENGTHS))] for name in results
    }
    assert_close(found, alone.expected(), tolerances(device, path)[0])
    assert np.isnan(results["output"][: own.start]).all()


@each_path
def test_an_empty_sequence_keeps_its_state(device, path):
    case = Case("lstm", LENGTHS, options=DEEP)
    results, gradients = case.run(device, np.float32, **PATHS[path])
    empty = slice(1, None, len(LENGTHS))
    for name in case.states:
        np.testing.assert_array_equal(results[name][empty], case.values[name][empty].astype(np.float32))
        np.testing.assert_array_equal(gradients[name][empty], case.factors[name][empty].astype(np.float32))


@pytest.mark.parametrize(
    ("lengths", "layout"),
    [([4, 4, 4], _SequenceLayout.time_major(3, 4)), ([5, 3, 3, 1], _SequenceLayout.packed([4, 3, 3, 1, 1]))],
)
def test_time_major_rows_give_the_same_in_their_order(device, lengths, layout):
    case = Case("gru_reset_after", lengths, options=DEEP)
    results, gradients = case.run(device, np.float64)
    order = np.argsort(np.concatenate([np.arange(length) for length in lengths]), kind="stable")
    for arrays, name in (
        (case.values, "input"),
        (case.factors, "output"),
        (results, "output"),
        (gradients, "input"),
    ):
        arrays[name] = arrays[name][order]
    found, found_gradients = case.run(device, np.float64, layout)
    assert_close(found, results, 1e-13)
    assert_close(found_gradients, gradients, 1e-13)


@each_path
def test_each_run_gives_the_same_bits(device, path):
    case = Case("lstm+peepholes", LENGTHS, options=DEEP | {"dropout": 0.3})
    first, again, other = (
        case.run(device, np.float32, dropout_seed=seed, **PATHS[path]) for seed in (1, 1, 2)
    )
    assert_same(again[0], first[0])
    assert_same(again[1], first[1])
    assert not np.allclose(other[0]["output"], first[0]["output"], atol=0.01)


@pytest.mark.parametrize(
    ("cell", "lengths", "units"),
    [("lstm+peepholes", list(range(60)), 40), ("gru_reset_before", [30, 25], 330), ("lstm", [40], 250)],
)
def test_threads_change_no_bit(cell, lengths, units):
    case = Case(cell, lengths, units=units, options={"bidirectional": len(lengths) > 1})
    before, runs = am.thread_count(), []
    try:
        for threads in (1, 2, 5):
            am.set_thread_count(threads)
            runs.append(case.run("cpu", np.float32))
    finally:
        am.set_thread_count(before)
    for results, gradients in runs[1:]:
        assert_same(results, runs[0][0])
        assert_same(gradients, runs[0][1])


def test_dropout_is_scaled_spares_the_last_layer_and_needs_a_seed(device):
    stack = _RecurrentStack("rnn_relu", 8, 8, layers=2, bias=False, dropout=0.25, full_precision=True)
    passing_on = [am.asarray(np.eye(8, dtype=np.float32) * k, device=device) for k in (1, 0, 1, 0)]
    ones, layout = am.ones((400, 8), np.float32, device=device), _SequenceLayout.batch_major(200, 2)
    output, _, _, kept = stack.forward(passing_on, ones, layout, keep=True, dropout_seed=0)
    assert np.unique(output.numpy()) == pytest.approx([0, 1 / 0.75])
    assert (output.numpy() == 0).mean() == pytest.approx(0.25, abs=0.03)
    np.testing.assert_array_equal(stack.backward(kept, ones)[0].numpy(), output.numpy())
    _, _, _, kept = stack.forward(passing_on, ones, layout, keep=True)
    np.testing.assert_array_equal(stack.backward(kept, ones)[0].numpy(), 1)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_gradients_of_any_size_keep_their_digits(device, scale):
    case = Case("lstm", LENGTHS, options=DEEP)
    case.factors = {name: x * scale for name, x in case.factors.items()}
    assert_close(
        case.run(device, np.float32)[1], case.run("cpu", np.float64)[1], tolerances(device, "tuned")[1]
    )


def test_inputs_beyond_the_range_of_float16(device):
    case = Case("lstm", LENGTHS, options=DEEP)
    case.values["input"] *= 1e8
    case.values["weight_ih_l0"] /= 1e8
    case.values["weight_ih_l0_reverse"] /= 1e8
    for found, exact, tolerance in zip(
        case.run(device, np.float32), case.run("cpu", np.float64), tolerances(device, "tuned"), strict=True
    ):
        assert_close(found, exact, tolerance)


@each_cell
def test_products_beyond_the_range_of_float16(device, cell):
    case = Case(cell, LENGTHS)
    case.values["input"] *= 1e7
    results, gradients = case.run(device, np.float32)
    assert_close(results, case.expected(), tolerances(device, "tuned", cell)[0])
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def test_strided_matrices_and_gradients_that_are_left_out(device):
    case = Case("lstm", LENGTHS, options=DEEP)
    case.factors["output"][:] = case.factors["cell"][:] = 0
    values = {name: am.asarray(x.T.copy(), device=device).T for name, x in case.values.items()}
    stack, weights = case.stack(), [values[name] for name in case.weight_names]
    arguments = (
        weights,
        values["input"],
        _SequenceLayout.ragged(case.offsets),
        values["hidden"],
        values["cell"],
    )
    output, _, _, nothing = stack.forward(*arguments)
    assert nothing is None
    np.testing.assert_allclose(output.numpy(), case.expected()["output"], atol=1e-13)
    kept, hidden = stack.forward(*arguments, keep=True)[3], am.asarray(case.factors["hidden"], device=device)
    for _ in range(2):
        of_input, *others = stack.backward(kept, hidden=hidden, of_weights=False, of_state=False)
        assert others == [None, None, []]
        np.testing.assert_allclose(of_input.numpy(), case.run("cpu", np.float64)[1]["input"], atol=1e-13)


def forward(cell="lstm", x=(4, 3), dtype=np.float32, drop=0, **state):
    stack = _RecurrentStack(cell, 3, 5)
    weights = [np.zeros(shape, np.float32) for _, shape in stack.weight_shapes()[drop:]]
    state = {name.removesuffix("_state"): np.zeros(shape, np.float32) for name, shape in state.items()}
    return stack.forward(weights, np.zeros(x, dtype), _SequenceLayout.batch_major(2, 2), keep=True, **state)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: _RecurrentStack("gru", 3, 5), "choose one of lstm, gru_reset_after, gru_reset_before"),
        (lambda: _RecurrentStack("lstm", 3, 0), "hidden size must be from 1"),
        (lambda: _RecurrentStack("lstm", 3, 5, dropout=float("nan")), "dropout must be from 0 to 1"),
        (lambda: _RecurrentStack("rnn_tanh", 3, 5, peepholes=True), "only an LSTM has peepholes"),
        (lambda: _SequenceLayout.ragged([1, 2]), "must start with 0"),
        (lambda: _SequenceLayout.ragged([0, 5, 2]), "sequence 1 runs from 5 to 2"),
        (lambda: _SequenceLayout.packed([2, 3]), "step 1 has 3"),
        (lambda: _SequenceLayout.time_major(10**6, 10**6), "takes 0 to 1000000000 tokens"),
        (lambda: forward(x=(5, 3)), "the input must be 4 x 3, but is 5 x 3"),
        (lambda: forward(dtype=np.float64), "weight_ih_l0 is float32, but the input is float64"),
        (lambda: forward(dtype=np.int32), "take float32 or float64"),
        (lambda: forward(drop=1), "have 4 weights, not 3"),
        (lambda: forward(hidden=(3, 5)), "the hidden state must be 2 x 5"),
        (lambda: forward("rnn_relu", cell_state=(2, 5)), "only an LSTM has a cell state"),
        (lambda: _RecurrentStack("rnn_tanh", 3, 5).backward(forward()[3]), "layers with other options"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()
