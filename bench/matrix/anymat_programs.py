"""The same workloads as a NumPy user would write them for anymat."""

from typing import Any

import anymat as am
from bench.matrix.workload import Array, Program, normal, uniform


def upload(array: Array, device: str) -> Any:
    """Into memory of the engine's own: work on a view of a NumPy array is not fused."""
    return am.asarray(array.copy(), device=device).copy()


def rbm(device: str, visible: int, hidden: int, batch: int) -> Program:
    data = (upload(normal(visible, batch), device) > 1).astype("float32")
    shapes = [(visible, hidden), (visible, 1), (hidden, 1)]
    w, a, b = parameters = [upload(normal(*shape, 0.01), device) for shape in shapes]
    velocities = [upload(normal(*shape, 0.0), device) for shape in shapes]
    noise, random = upload(uniform(hidden, batch), device), am.random.default_rng(0)

    def step(draw: bool = True) -> None:
        h = am.sigmoid(w.T @ data + b)
        sample = ((random.random(out=noise) if draw else noise) < h).astype("float32")
        v = am.sigmoid(w @ sample + a)
        g = am.sigmoid(w.T @ v + b)
        gradients = [
            data @ h.T - v @ g.T,
            (data - v).sum(axis=1, keepdims=True),
            (h - g).sum(axis=1, keepdims=True),
        ]
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity *= 0.9
            velocity += gradient
            parameter += 0.01 / batch * velocity

    def first_result() -> Array:
        step(draw=False)
        weights: Array = w.copy().numpy()
        return weights

    return Program(step, first_result)


def hmc(device: str, size: int, means: int, batch: int, leapfrogs: int = 20) -> Program:
    filters, pooling = upload(normal(size, size, 0.3), device), upload(normal(size, size, 0.1), device)
    w, mean_bias = upload(normal(size, means, 0.1), device), upload(normal(means, 1), device)
    pool_bias, visible_bias = upload(normal(size, 1), device), upload(normal(size, 1, 0.1), device)
    start, kick = upload(normal(size, batch), device), upload(normal(size, batch, 0.5), device)

    def gradient(v: Any) -> Any:
        square = (v * v).sum(axis=0) / size + 0.5
        length = am.sqrt(square)
        response = filters.T @ (v / length)
        pooled = am.sigmoid(pool_bias - 0.5 * (pooling.T @ (response * response)))
        force = filters @ (pooling @ pooled * response)
        along = (force * v).sum(axis=0) / size
        force = (force * square - v * along) / (length * square) + v - visible_bias
        return force - w @ am.sigmoid(w.T @ v + mean_bias)

    def step() -> Any:
        v, velocity = start.copy(), kick.copy()
        for _ in range(leapfrogs):
            velocity -= 0.01 * gradient(v)
            v += 0.01 * velocity
        return (v * v).sum(axis=0)

    return Program(holding_result(step), lambda: step().numpy())


def chain(device: str, rows: int, columns: int) -> Program:
    """Transposed, so that it sums along memory as cudamat does."""
    x, y = upload(normal(rows, columns).T, device), upload(normal(rows, columns, 0.5).T, device)
    bias, t = upload(normal(rows, 1).T, device), x.copy()

    def step() -> Any:
        return am.square(am.sigmoid(x * 1.5 + bias) * y + 0.25, out=t).sum(axis=1)

    return Program(holding_result(step), lambda: step().numpy())


def holding_result(step: Any) -> Any:
    """The engine may skip work whose result nobody holds."""
    held = [None]

    def step_and_hold() -> None:
        held[0] = step()

    return step_and_hold
