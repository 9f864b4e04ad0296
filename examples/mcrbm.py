"""The mean-covariance RBM of Ranzato and Hinton (2010), trained with hybrid Monte Carlo.

Each column v is one case, and u is v scaled to about unit mean square. The free energy is

    |v|^2 / 2 - visible_bias . v
    - sum softplus(weights' v + mean_bias)
    - sum softplus(pool_bias - pooling' (filters' u)^2 / 2)
"""

from dataclasses import dataclass

import numpy as np

import cudamat as cm
from cudamat import CUDAMatrix

# Keeps the scaling of a short v smooth.
SOFTENING = 0.5
LEAPFROGS = 20
WANTED_ACCEPTANCE = 0.9
WEIGHT_DECAY = 0.001


@dataclass(frozen=True)
class Activity:
    """What a batch causes on its way up. The hidden units have their total input, before the sigmoid."""

    length: CUDAMatrix
    unit: CUDAMatrix
    response: CUDAMatrix
    squared_response: CUDAMatrix
    pool_input: CUDAMatrix
    mean_input: CUDAMatrix


def squared(matrix: CUDAMatrix) -> CUDAMatrix:
    return matrix.copy().mult(matrix)


class McRbm:
    def __init__(self, size: int, factors: int, means: int, random: np.random.Generator) -> None:
        self.filters = CUDAMatrix(0.3 * random.standard_normal((size, factors)))
        self.pooling = CUDAMatrix(np.eye(factors))
        self.pool_bias = cm.empty((factors, 1)).assign(2)
        self.weights = CUDAMatrix(0.05 * random.standard_normal((size, means)))
        self.mean_bias = cm.empty((means, 1)).assign(-2)
        self.visible_bias = cm.empty((size, 1)).assign(0)
        self.step_size = 0.05

    def activity(self, v: CUDAMatrix) -> Activity:
        length = cm.sqrt(squared(v).mean(axis=0).add(SOFTENING))
        unit = v.copy().div_by_row(length)
        response = cm.dot(self.filters.T, unit)
        squared_response = squared(response)
        pool_input = cm.dot(self.pooling.T, squared_response, alpha=-0.5).add_col_vec(self.pool_bias)
        mean_input = cm.dot(self.weights.T, v).add_col_vec(self.mean_bias)
        return Activity(length, unit, response, squared_response, pool_input, mean_input)

    def free_energy(self, v: CUDAMatrix) -> CUDAMatrix:
        """One row."""
        activity = self.activity(v)
        energy = squared(v).sum(axis=0, mult=0.5).subtract_dot(self.visible_bias.T, v)
        for hidden_input in (activity.pool_input, activity.mean_input):
            energy.add_sums(cm.log_1_plus_exp(hidden_input), axis=0, mult=-1)
        return energy

    def energy_gradient(self, v: CUDAMatrix) -> CUDAMatrix:
        """Of the free energy, with respect to v."""
        activity = self.activity(v)
        by_response = cm.dot(self.pooling, activity.pool_input.apply_sigmoid()).mult(activity.response)
        by_unit = cm.dot(self.filters, by_response)
        along = by_unit.copy().mult(activity.unit).mean(axis=0)
        gradient = by_unit.subtract(activity.unit.mult_by_row(along)).div_by_row(activity.length)
        gradient.add(v).add_col_mult(self.visible_bias, -1)
        return gradient.subtract_dot(self.weights, activity.mean_input.apply_sigmoid())

    def sample(self, start: CUDAMatrix) -> CUDAMatrix:
        """One trajectory from each column, kept or rejected by Metropolis' rule."""
        v, velocity = start.copy(), cm.empty(start.shape).fill_with_randn()
        gain = self.free_energy(v).add_sums(squared(velocity), axis=0, mult=0.5)
        velocity.subtract_mult(self.energy_gradient(v), self.step_size / 2)
        for leapfrog in range(1, LEAPFROGS + 1):
            v.add_mult(velocity, self.step_size)
            velocity.subtract_mult(
                self.energy_gradient(v), self.step_size / (2 if leapfrog == LEAPFROGS else 1)
            )
        gain.subtract(self.free_energy(v)).add_sums(squared(velocity), axis=0, mult=-0.5)

        kept = cm.empty(gain.shape).fill_with_rand().less_than(cm.exp(gain))
        acceptance = kept.mean(axis=1).asarray()[0, 0]
        self.step_size *= 1.02 if acceptance > WANTED_ACCEPTANCE else 0.98
        return cm.where(cm.empty(v.shape).assign(1).mult_by_row(kept), v, start)

    def learn(self, data: CUDAMatrix, rate: float) -> None:
        """Lowers the free energy of the data, and raises that of samples which start from them."""
        fantasies = self.sample(data)
        # Both are taken before either changes the parameters.
        phases = [(data, self.activity(data), rate), (fantasies, self.activity(fantasies), -rate)]
        for v, activity, signed_rate in phases:
            self._descend(v, activity, signed_rate / v.shape[1])
        self.weights.mult(1 - rate * WEIGHT_DECAY)
        # Pools stay averages, and filters equally long, so that no factor dies or takes over.
        self.pooling.maximum(0).div_by_row(self.pooling.sum(axis=0))
        lengths = cm.sqrt(squared(self.filters).sum(axis=0))
        self.filters.div_by_row(lengths).mult(lengths.manhattan_norm() / lengths.shape[1])

    def states(self, v: CUDAMatrix) -> CUDAMatrix:
        """Which mean units each column turns on."""
        return self.activity(v).mean_input.greater_than(0)

    def _descend(self, v: CUDAMatrix, activity: Activity, step: float) -> None:
        pools, means = activity.pool_input.apply_sigmoid(), activity.mean_input.apply_sigmoid()
        self.filters.subtract_dot(activity.unit, cm.dot(self.pooling, pools).mult(activity.response).T, step)
        self.pooling.subtract_dot(activity.squared_response, pools.T, step / 20)
        self.pool_bias.add_sums(pools, axis=1, mult=step)
        self.weights.add_dot(v, means.T, step)
        self.mean_bias.add_sums(means, axis=1, mult=step)
        self.visible_bias.add_sums(v, axis=1, mult=step)
