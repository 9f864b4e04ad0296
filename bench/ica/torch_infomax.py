"""Extended Infomax in PyTorch, in as few kernels as its operations allow: six a block."""

import numpy as np
import torch

from bench.ica.quality import Array
from bench.timing import Step, median_seconds
from bench.torch_steps import GRAPH_WARM_UPS, graphed, waiting

KURTOSIS_SAMPLES = 6000
EAGER_REPEATS = 3


def infomax(sphered: Array, block: int, rate: float, device: str) -> tuple[Step, torch.Tensor]:
    """One step, and the weights it updates. To the peer's advantage, signs are estimated only once a step."""
    m, n = sphered.shape
    rows = 2 * torch.from_numpy(sphered).to(device, torch.float32).T.contiguous()
    weights, bias = torch.eye(m, device=device), torch.zeros(m, device=device)
    ones, signs = torch.ones(block, device=device), torch.ones(m, device=device)

    def step() -> None:
        shuffled = rows[torch.rand(n, device=device).argsort()]
        for x in shuffled[: n - n % block].split(block):
            u = torch.addmm(bias, x, weights.T)
            y = u.tanh()
            # Multiplying u by the weights first lets them be updated in place, without two copies.
            weights.addmm_(torch.addcmul(u, y, signs).T, u @ weights, beta=1 + rate * block, alpha=-rate)
            bias.addmv_(y.T, ones, alpha=-2 * rate)
        square = (shuffled[:KURTOSIS_SAMPLES] @ weights.T).square()
        signs.copy_((square.square().mean(0) / square.mean(0).square() - 2.98).sign())

    return step, weights


def time_steps(
    sphered: Array, block: int, rate: float, steps: int, device: str
) -> tuple[float, float | None, Array]:
    """Seconds a step, eager and (on a GPU) as a graph, and the weights after `steps` steps in all."""
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = True
    step, weights = infomax(sphered, block, rate, device)
    if device == "cpu":
        return median_seconds(step, steps - 1), None, np.asarray(weights.numpy())
    eager = median_seconds(waiting(step, device), EAGER_REPEATS)
    steps_left = steps - (1 + EAGER_REPEATS) - GRAPH_WARM_UPS
    graph = median_seconds(waiting(graphed(step), device), steps_left - 1)
    return eager, graph, np.asarray(weights.cpu().numpy())
