"""Finds states in a simulated night's band powers with a mean-covariance RBM, which is told no stages.

From the checkout: python -m examples.sleep_states
"""

import argparse

import numpy as np

import cudamat as cm
from examples.mcrbm import McRbm
from examples.scalp import Array
from examples.simulated_sleep import STAGES, Labels, band_powers, simulate_night

FACTORS, MEANS = 7, 6
# Given its hidden units the model has at most unit variance, so wider features make it use its mean units.
SPREAD = 1.5
BATCH = 256
RATE = 0.1
UPDATES = 1000
# Rarer states are scored but not listed.
LISTED_SHARE = 0.01


def train(features: Array, updates: int = UPDATES, seed: int = 0) -> McRbm:
    random = np.random.default_rng(seed)
    cm.CUDAMatrix.init_random(seed)
    model = McRbm(len(features), FACTORS, MEANS, random)
    data, batch = cm.CUDAMatrix(features), cm.empty((len(features), BATCH))
    for _ in range(updates):
        model.learn(data.select_columns(random.integers(data.shape[1], size=BATCH), batch), RATE)
    return model


def count_stages(model: McRbm, features: Array, stages: Labels) -> Labels:
    """How many epochs of each stage (columns) fall in each state (rows): its units, as a binary number."""
    states = 2 ** np.arange(MEANS) @ model.states(cm.CUDAMatrix(features)).asarray().astype(int)
    counts = np.zeros((2**MEANS, len(STAGES)), np.int64)
    np.add.at(counts, (states, stages), 1)
    return counts


def agreement(model: McRbm, features: Array, stages: Labels) -> float:
    """Names each state after its commonest stage in the even epochs, and scores that on the odd ones."""
    naming, scoring = (count_stages(model, features[:, half::2], stages[half::2]) for half in (0, 1))
    return float(scoring[np.arange(len(scoring)), naming.argmax(axis=1)].sum() / scoring.sum())


def print_states(counts: Labels) -> None:
    print(f"  {'state':<8}" + "".join(f"{stage:>7}" for stage in STAGES))
    for state in np.lexsort((-counts.sum(axis=1), counts.argmax(axis=1))):
        if counts[state].sum() >= LISTED_SHARE * counts.sum():
            print(f"  {state:0{MEANS}b}  " + "".join(f"{count:>7}" for count in counts[state]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=8)
    parser.add_argument("--updates", type=int, default=UPDATES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    eeg, emg, stages = simulate_night(arguments.hours, arguments.seed)
    features = band_powers(eeg, emg, SPREAD)
    model = train(features, arguments.updates, arguments.seed)
    print("Epochs of each true stage in the common states that were found:\n")
    print_states(count_stages(model, features, stages))
    print(f"\nStates give the stage of {agreement(model, features, stages):.1%} of the epochs.")
    print(f"Always guessing the commonest stage gives {np.bincount(stages).max() / len(stages):.1%}.")


if __name__ == "__main__":
    main()
