"""anymat.torch's modules against torch.nn's."""

import copy
import pickle
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.autograd import forward_ad  # noqa: E402
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

import anymat.torch as ours  # noqa: E402
from anymat.torch._modules import allows_tensor_cores  # noqa: E402

each_kind = pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])


@pytest.fixture
def place(device):
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    torch.manual_seed(0)
    return device


def pair(kind, *arguments, **options):
    theirs, own = getattr(nn, kind)(*arguments, **options), getattr(ours, kind)(*arguments, **options)
    own.load_state_dict(theirs.state_dict())
    return own, theirs


def flat(results):
    output, state = results
    return [
        output.data if isinstance(output, PackedSequence) else output,
        *(state if isinstance(state, tuple) else [state]),
    ]


def with_gradients(module, x, state=(), prepare=lambda x: x):
    x, *state = (tensor.clone().requires_grad_() for tensor in (x, *state))
    results = flat(module(prepare(x), tuple(state) if len(state) == 2 else state[0] if state else None))
    loss = sum(
        (result * torch.arange(result.numel()).sin().to(result).view(result.shape)).sum()
        for result in results
    )
    return [*results, *torch.autograd.grad(loss, [x, *state, *module.parameters()])]


@each_kind
@pytest.mark.parametrize("form", ["time_major", "batch_first", "unbatched", "packed"])
@pytest.mark.parametrize("with_state", [False, True])
def test_results_and_gradients(place, kind, form, with_state):
    options = {"bidirectional": True, "batch_first": form == "batch_first", "bias": with_state}
    modules = pair(kind, 3, 6, 2, **options, device=place, dtype=torch.float64)
    batch = () if form == "unbatched" else (5 if form == "batch_first" else 4,)
    x = torch.randn((5, 3) if form == "unbatched" else (5, 4, 3), dtype=torch.float64, device=place)
    state = [torch.randn(4, *batch, 6).to(x) for _ in range(with_state * (2 if kind == "LSTM" else 1))]

    def prepare(x):
        return pack_padded_sequence(x, [2, 5, 1, 2], enforce_sorted=False) if form == "packed" else x

    torch.testing.assert_close(*(with_gradients(m, x, state, prepare) for m in modules), rtol=0, atol=1e-12)


@each_kind
def test_float32_on_a_strided_input(place, kind):
    modules = pair(kind, 20, 50, 2, device=place, **({"nonlinearity": "relu"} if kind == "RNN" else {}))
    x = torch.randn(9, 12, 20, device=place)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found, expected = (with_gradients(m, x, prepare=lambda x: x.transpose(0, 1)) for m in modules)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("how", ["autocast", "module"])
def test_16_bit_types_are_computed_in_float32(place, how):
    own, theirs = pair("LSTM", 4, 8, device=place)
    x = torch.randn(6, 3, 4, device=place)
    with torch.autocast(x.device.type, torch.bfloat16, enabled=how == "autocast"):
        found = with_gradients(own, x) if how == "autocast" else with_gradients(own.bfloat16(), x.bfloat16())
    assert [result.dtype for result in found[:3]] == [torch.bfloat16] * 3
    assert found[-1].dtype == own.bias_hh_l0.dtype
    torch.testing.assert_close(found, with_gradients(theirs, x), check_dtype=False, rtol=0.02, atol=0.02)


def test_training_follows_pytorch_step_by_step(place):
    modules = pair("GRU", 3, 8, device=place, dtype=torch.float64)
    x = torch.randn(7, 2, 3, dtype=torch.float64, device=place)
    for module in modules:
        optimizer, state = torch.optim.SGD(module.parameters(), 0.1), None
        for _ in range(5):
            optimizer.zero_grad()
            output, state = module(x, state)
            # cuDNN's output may not be changed in place.
            (output.relu_() if module is modules[0] else output.relu()).sum().backward()
            optimizer.step()
            output.detach_(), state.detach_()
    torch.testing.assert_close(*(module.state_dict() for module in modules))


def test_dropout_follows_the_seed_and_the_mode_but_backward_does_not(place):
    own, theirs = pair("LSTM", 3, 8, 2, dropout=0.5, device=place, dtype=torch.float64)
    x = torch.randn(5, 2, 3, dtype=torch.float64, device=place)

    def seeded(seed, x):
        torch.manual_seed(seed)
        return own(x)[0]

    assert torch.equal(seeded(1, x), seeded(1, x))
    assert not torch.equal(seeded(1, x), seeded(2, x))
    # It also runs backward several times through one graph.
    assert torch.autograd.gradcheck(lambda x: seeded(1, x), x.clone().requires_grad_(), fast_mode=True)
    theirs.dropout = 0
    torch.testing.assert_close(with_gradients(own.eval(), x), with_gradients(theirs, x))


def test_frozen_weights_checkpoints_copies_and_parametrizations(place):
    own, theirs = pair("GRU", 3, 4, device=place, dtype=torch.float64)
    x = torch.randn(5, 2, 3, dtype=torch.float64, device=place)
    expected = with_gradients(theirs, x)
    for module in copy.deepcopy(own), pickle.loads(pickle.dumps(own)):
        assert isinstance(module, ours.GRU) and isinstance(module, nn.GRU)
        torch.testing.assert_close(with_gradients(module, x), expected)
    with torch.inference_mode():
        torch.testing.assert_close(own(x)[0], expected[0])
    for module in own, theirs:
        nn.utils.parametrizations.weight_norm(module, "weight_hh_l0")
        module.bias_ih_l0.requires_grad_(False)
        checkpoint(module, x, use_reentrant=False)[1].sum().backward()
    torch.testing.assert_close(*([p.grad for p in module.parameters()] for module in (own, theirs)))


@pytest.mark.parametrize("allowed", [False, True])
def test_the_setting_for_tensor_cores_is_read_in_old_and_new_releases(allowed, monkeypatch):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=allowed):
        assert allows_tensor_cores() == allowed
    monkeypatch.setattr(torch.backends, "cudnn", SimpleNamespace(allow_tf32=allowed))
    assert allows_tensor_cores() == allowed


def test_a_pending_negation(place):
    own, x = ours.GRU(3, 4, device=place), torch.randn(5, 2, 3, device=place)
    torch.testing.assert_close(own(torch.complex(x, x).conj().imag), own(-x))


def test_the_model_around_it_can_be_compiled(place):
    own, x = ours.LSTM(3, 4, device=place), torch.randn(5, 2, 3, device=place, requires_grad=True)

    def loss(x):
        return own(x.tanh())[0].square().sum()

    found, expected = (torch.autograd.grad(f(x), x) for f in (torch.compile(loss, backend="aot_eager"), loss))
    torch.testing.assert_close(found, expected)


def test_a_batch_without_sequences(place):
    x = torch.zeros(5, 0, 3, device=place)
    output, (hidden, _) = ours.LSTM(3, 4, 2, device=place)(x)
    assert (output.shape, hidden.shape) == ((5, 0, 4), (2, 0, 4))


def test_another_stream(place):
    if place == "cpu":
        pytest.skip("the CPU has no streams")
    own, theirs = pair("LSTM", 3, 8, device=place, dtype=torch.float64)
    x, stream = torch.randn(5, 2, 3, dtype=torch.float64, device=place), torch.cuda.Stream(place)
    torch.cuda.synchronize(place)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10**7)
        torch.testing.assert_close(with_gradients(own, 2 * x), with_gradients(theirs, 2 * x))


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
def test_what_is_missing_or_wrong_is_refused():
    with pytest.raises(NotImplementedError, match="proj_size"):
        ours.LSTM(3, 4, proj_size=2)
    module, x = ours.GRU(3, 4), torch.randn(5, 2, 3, requires_grad=True)
    with pytest.raises(NotImplementedError, match="double backward"):
        torch.autograd.grad(module(x)[0].sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="jvp"), torch.no_grad(), forward_ad.dual_level():
        module(forward_ad.make_dual(x, x))
    # PyTorch 2.16 has no tracer.
    if hasattr(torch.jit, "trace"):
        with pytest.raises(NotImplementedError, match="traced"):
            torch.jit.trace(module, x)
    with pytest.raises(NotImplementedError, match="not on meta"):
        ours.GRU(3, 4, device="meta")(x.to("meta"))
    with pytest.raises(RuntimeError, match="input_size"):
        module(x[..., :2])
    with pytest.raises(RuntimeError, match="Expected hidden size"):
        module(x, torch.zeros(2, 1, 4))
    with pytest.raises(RuntimeError, match="state must have 2 dimensions"):
        module(x[0], torch.zeros(1, 1, 4))
    loss = module(x)[0].sum()
    with torch.no_grad():
        module.weight_hh_l0 += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
