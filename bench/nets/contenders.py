"""What the benchmark's processes measure. Figures are yielded as they come, the safest first."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import floor, peers
from bench.nets.cases import Batch, Case
from bench.nets.processes import Figures, empty_pools, megabytes_taken
from bench.timing import Step, seconds_per_call

BATCH_SECONDS = 0.03
REPEATS = 3
# Element-wise work is compiled once it repeats.
REHEARSALS = 3


@dataclass(frozen=True)
class Trial:
    case: Case
    device: str
    has_torch: bool

    @property
    def weighs(self) -> bool:
        return self.has_torch or self.device == "cpu"

    @property
    def has_modules(self) -> bool:
        return self.has_torch and not self.case.design.peepholes


def milliseconds(step: Step, wait: Step) -> float:
    return 1e3 * seconds_per_call(step, wait, BATCH_SECONDS, REPEATS)


def error_of(found: NDArray[Any], expected: NDArray[Any]) -> float:
    if expected.dtype.kind == "i":
        return float(np.mean(found != expected))
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def anymat_step(case: Case, device: str, per_step: bool = False) -> Step:
    from bench.nets.network import Network

    network = Network(case.design, device, per_step)
    batch = Batch.draw(case.design, case.lengths)
    return functools.partial(network.learn if case.trains else network.predict, batch)


def torch_step(case: Case, device: str, drop_in: bool = False) -> Step:
    from bench.nets.torch_network import Network, Padded

    # Only anymat's module is faster on packed input.
    network = Network(case.design, device, drop_in and len(set(case.lengths)) > 1, drop_in=drop_in)
    batch = Padded.of(Batch.draw(case.design, case.lengths), case.design, device)
    return functools.partial(network.train if case.trains else network.predict, batch)


def difference_from_torch(case: Case, device: str, per_step: bool) -> float:
    from bench.nets import network, torch_network

    batch = Batch.draw(case.design, case.lengths)
    exact = torch_network.Network(case.design, device, packs=case.design.bidirectional, is_narrow=False)
    expected = exact.outcome(torch_network.Padded.of(batch, case.design, device), case.trains)
    ours = network.Network(case.design, device, per_step)
    ours.load_state_dict(exact.layers.state_dict())
    return error_of(ours.outcome(batch, case.trains), expected.cpu().numpy())


def rehearse(trial: Trial, all_paths: bool) -> Iterator[Figures]:
    """Checks anymat's results, and has a GPU's kernels compiled and loaded. Nothing is timed."""
    case, device = trial.case, trial.device
    for per_step in [False, True] if all_paths else [False]:
        if trial.has_torch:
            yield {"error": difference_from_torch(case, device, per_step)}
    if device == "cpu":
        return
    steps = [anymat_step(case, device)] * REHEARSALS
    steps += [torch_step(case, device)] if trial.has_torch else []
    steps += [torch_step(case, device, drop_in=True)] * REHEARSALS if all_paths and trial.has_modules else []
    while steps:
        steps.pop()()
    if trial.weighs:
        empty_pools(device)


def timed_and_weighed(step_for: Any, trial: Trial, wait: Step) -> tuple[Step, float, float]:
    """The step, its milliseconds, and the megabytes that it takes with its network."""
    # What the libraries take to start is not the network's memory.
    if trial.device == "cpu":
        step_for(trial.case.shrunk(), trial.device)()
    if trial.weighs:
        empty_pools(trial.device)
    before = megabytes_taken(trial.device) if trial.weighs else 0
    step = step_for(trial.case, trial.device)
    return step, milliseconds(step, wait), megabytes_taken(trial.device) - before if trial.weighs else 0


def measure_anymat(trial: Trial, per_step: bool = False) -> Iterator[Figures]:
    import anymat as am

    step_for = functools.partial(anymat_step, per_step=per_step)
    _, time, memory = timed_and_weighed(step_for, trial, lambda: am.synchronize(trial.device))
    yield {"anymat": time, "MB": memory} if trial.weighs else {"anymat": time}


def measure_torch(trial: Trial) -> Iterator[Figures]:
    from bench import torch_steps

    wait = torch_steps.waiting(peers.no_wait, trial.device)
    step, time, memory = timed_and_weighed(torch_step, trial, wait)
    yield {"eager": time, "peer MB": memory}
    if trial.device == "cuda":
        yield {"graph": milliseconds(torch_steps.graphed(step), wait)}


def measure_modules(trial: Trial) -> Iterator[Figures]:
    from bench import torch_steps

    wait = torch_steps.waiting(peers.no_wait, trial.device)
    for name, drop_in in [("torch.nn", False), ("anymat.torch", True)]:
        yield {name: milliseconds(torch_step(trial.case, trial.device, drop_in), wait)}


def measure_rate(device: str) -> Iterator[Figures]:
    # Tensor cores multiply 16-bit numbers at twice the rate of TF32.
    yield {"flops": floor.cpu_rates().flops if device == "cpu" else 2 * floor.gpu_rates().flops}
