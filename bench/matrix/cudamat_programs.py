"""The workloads as cudamat programs. Each takes that module, or a peer dressed as it."""

from typing import Any

from bench.matrix.workload import Array, Program, normal, uniform


def rbm(cm: Any, visible: int, hidden: int, batch: int) -> Program:
    """One step of contrastive divergence, with momentum."""
    data = cm.CUDAMatrix(normal(visible, batch)).greater_than(1.0)
    shapes = [(visible, hidden), (visible, 1), (hidden, 1)]
    w, a, b = parameters = [cm.CUDAMatrix(normal(*shape, 0.01)) for shape in shapes]
    dw, da, db = velocities = [cm.CUDAMatrix(normal(*shape, 0.0)) for shape in shapes]
    v, h = cm.empty((visible, batch)), cm.empty((hidden, batch))
    noise = cm.CUDAMatrix(uniform(hidden, batch))

    def phase(state: Any, sign: float) -> None:
        cm.dot(w.T, state, target=h).add_col_vec(b).apply_sigmoid()
        dw.add_dot(state, h.T, mult=sign)
        da.add_sums(state, axis=1, mult=sign)
        db.add_sums(h, axis=1, mult=sign)

    def step(draw: bool = True) -> None:
        for velocity in velocities:
            velocity.mult(0.9)
        phase(data, 1.0)
        (noise.fill_with_rand() if draw else noise).less_than(h, target=h)
        cm.dot(w, h, target=v).add_col_vec(a).apply_sigmoid()
        phase(v, -1.0)
        for parameter, velocity in zip(parameters, velocities, strict=True):
            parameter.add_mult(velocity, 0.01 / batch)

    def first_result() -> Array:
        step(draw=False)
        weights: Array = w.asarray()
        return weights

    return Program(step, first_result)


def hmc(cm: Any, size: int, means: int, batch: int, leapfrogs: int = 20) -> Program:
    """One trajectory through the energy of a mean-covariance RBM on length-normalised data."""
    filters, pooling = cm.CUDAMatrix(normal(size, size, 0.3)), cm.CUDAMatrix(normal(size, size, 0.1))
    w, mean_bias = cm.CUDAMatrix(normal(size, means, 0.1)), cm.CUDAMatrix(normal(means, 1))
    pool_bias, visible_bias = cm.CUDAMatrix(normal(size, 1)), cm.CUDAMatrix(normal(size, 1, 0.1))
    start, kick = cm.CUDAMatrix(normal(size, batch)), cm.CUDAMatrix(normal(size, batch, 0.5))
    v, velocity, unit, response, pooled, force, t = (cm.empty((size, batch)) for _ in range(7))
    square, length, inverse, along = (cm.empty((1, batch)) for _ in range(4))
    hidden = cm.empty((means, batch))

    def gradient() -> None:
        v.mult(v, target=t).sum(axis=0, target=square).mult(1 / size).add(0.5)
        cm.sqrt(square, target=length).reciprocal(target=inverse)
        cm.dot(filters.T, v.mult_by_row(inverse, target=unit), target=response)
        cm.dot(pooling.T, response.mult(response, target=t), target=pooled)
        pooled.mult(-0.5).add_col_vec(pool_bias).apply_sigmoid()
        cm.dot(filters, cm.dot(pooling, pooled, target=t).mult(response), target=force)
        force.mult(v, target=t).sum(axis=0, target=along).mult(-1 / size)
        force.mult_by_row(square).add(v.mult_by_row(along, target=t))
        force.mult_by_row(length.mult(square).reciprocal(target=inverse))
        force.add(v).add_col_mult(visible_bias, -1.0)
        cm.dot(w.T, v, target=hidden).add_col_vec(mean_bias).apply_sigmoid()
        force.add_dot(w, hidden, mult=-1.0)

    def step() -> Any:
        v.assign(start)
        velocity.assign(kick)
        for _ in range(leapfrogs):
            gradient()
            v.add_mult(velocity.add_mult(force, -0.01), 0.01)
        return v.mult(v, target=t).sum(axis=0, target=along)

    return Program(step, lambda: step().asarray())


def chain(cm: Any, rows: int, columns: int) -> Program:
    """Six element-wise calls into a scratch matrix, then its column sums: two reads and one write."""
    x, y = cm.CUDAMatrix(normal(rows, columns)), cm.CUDAMatrix(normal(rows, columns, 0.5))
    bias, t, sums = cm.CUDAMatrix(normal(rows, 1)), cm.empty((rows, columns)), cm.empty((1, columns))

    def step() -> Any:
        x.mult(1.5, target=t).add_col_vec(bias).apply_sigmoid().mult(y).add(0.25).mult(t)
        return t.sum(axis=0, target=sums)

    return Program(step, lambda: step().asarray())
