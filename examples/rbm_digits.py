"""Trains a restricted Boltzmann machine on 8 x 8 handwritten digits, by contrastive divergence.

From the checkout: python -m examples.rbm_digits digits.csv
The file has a row for each digit: 64 grey levels from 0 to 16, then a label, which is not used.
"""

import argparse
from pathlib import Path

import numpy as np

import cudamat as cm
from examples.scalp import Array

SIDE = 8
BATCH = 50
RATE, MOMENTUM = 0.1, 0.9
HELD_OUT = 297


class Rbm:
    """Each column of a matrix is one image."""

    def __init__(self, pixels: int, hidden: int, random: np.random.Generator) -> None:
        self.weights = cm.CUDAMatrix(0.05 * random.standard_normal((pixels, hidden)))
        self.visible_bias = cm.empty((pixels, 1)).assign(0)
        self.hidden_bias = cm.empty((hidden, 1)).assign(0)
        self.parameters = [self.weights, self.visible_bias, self.hidden_bias]
        self.velocities = [cm.empty(parameter.shape).assign(0) for parameter in self.parameters]

    def hidden_given(self, visible: cm.CUDAMatrix) -> cm.CUDAMatrix:
        return cm.dot(self.weights.T, visible).add_col_vec(self.hidden_bias).apply_sigmoid()

    def visible_given(self, hidden: cm.CUDAMatrix) -> cm.CUDAMatrix:
        return cm.dot(self.weights, hidden).add_col_vec(self.visible_bias).apply_sigmoid()

    def learn(self, images: cm.CUDAMatrix) -> None:
        """Makes the images more probable, and what the model makes of them less so."""
        for velocity in self.velocities:
            velocity.mult(MOMENTUM)
        hidden = self.hidden_given(images)
        self._add_statistics(images, hidden, sign=1)
        fantasies = self.visible_given(cm.empty(hidden.shape).fill_with_rand().less_than(hidden))
        self._add_statistics(fantasies, self.hidden_given(fantasies), sign=-1)
        for parameter, velocity in zip(self.parameters, self.velocities, strict=True):
            parameter.add_mult(velocity, RATE / images.shape[1])

    def reconstruction_error(self, images: cm.CUDAMatrix) -> float:
        """The mean square, by pixel."""
        difference = self.visible_given(self.hidden_given(images)).subtract(images)
        return cm.vdot(difference, difference) / (images.shape[0] * images.shape[1])

    def _add_statistics(self, visible: cm.CUDAMatrix, hidden: cm.CUDAMatrix, sign: int) -> None:
        of_weights, of_visible, of_hidden = self.velocities
        of_weights.add_dot(visible, hidden.T, mult=sign)
        of_visible.add_sums(visible, axis=1, mult=sign)
        of_hidden.add_sums(hidden, axis=1, mult=sign)


def read_digits(path: Path) -> tuple[Array, Array]:
    """Images for training and for testing, as columns with values from 0 to 1."""
    images = np.loadtxt(path, delimiter=",")[:, : SIDE * SIDE].T / 16
    return images[:, :-HELD_OUT], images[:, -HELD_OUT:]


def train(images: Array, hidden: int = 64, epochs: int = 30, seed: int = 0) -> Rbm:
    random = np.random.default_rng(seed)
    cm.CUDAMatrix.init_random(seed)
    model = Rbm(len(images), hidden, random)
    count = images.shape[1]
    data, shuffled = cm.CUDAMatrix(images), cm.empty(images.shape)
    for _ in range(epochs):
        data.select_columns(random.permutation(count), shuffled)
        for first in range(0, count, BATCH):
            model.learn(shuffled.slice(first, min(first + BATCH, count)))
    return model


def picture(images: Array) -> str:
    """The columns as digits, side by side."""
    shades = np.array(list(" .:+#@"))[np.rint(5 * images.T).astype(int)].reshape(-1, SIDE, SIDE)
    return "\n".join("  ".join("".join(digit[row]) for digit in shades) for row in range(SIDE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("digits", type=Path, help="such as scikit-learn's digits.csv.gz")
    parser.add_argument("--epochs", type=int, default=30)
    arguments = parser.parse_args()

    training, held_out = read_digits(arguments.digits)
    model = train(training, epochs=arguments.epochs)
    unseen = cm.CUDAMatrix(held_out)
    of_mean_image = np.mean((held_out - training.mean(axis=1, keepdims=True)) ** 2)
    print(f"Squared error on unseen digits: {model.reconstruction_error(unseen):.4f}")
    print(f"That of the mean image:         {of_mean_image:.4f}")
    shown = unseen.slice(0, 8)
    print(f"\nUnseen digits:\n{picture(shown.asarray().astype(float))}")
    redrawn = model.visible_given(model.hidden_given(shown))
    print(f"\nAs the model redraws them:\n{picture(redrawn.asarray().astype(float))}")


if __name__ == "__main__":
    main()
