"""The examples learn what they set out to."""

import sys

import numpy as np
import pytest

from examples import rbm_digits, sleep_states
from examples.mcrbm import McRbm
from examples.simulated_sleep import band_powers, simulate_night


@pytest.fixture(scope="module")
def night():
    eeg, emg, stages = simulate_night(hours=3)
    return band_powers(eeg, emg, sleep_states.SPREAD), stages


def test_the_rbm_redraws_unseen_digits(cm, real_data, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["rbm_digits", str(real_data("learn/digits.csv"))])
    rbm_digits.main()
    error, of_mean_image = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[:2])
    assert error < of_mean_image / 4


def test_the_mcrbms_gradient_is_that_of_its_energy(cm):
    random = np.random.default_rng(0)
    model = McRbm(size=5, factors=4, means=3, random=random)
    for parameter in (model.filters, model.pooling, model.weights, model.visible_bias):
        parameter.assign(cm.CUDAMatrix(random.random(parameter.shape)))
    v, direction = random.standard_normal((2, 5, 20))
    ahead, behind = (
        model.free_energy(cm.CUDAMatrix(v + step * direction)).asarray() for step in (0.01, -0.01)
    )
    slopes = (model.energy_gradient(cm.CUDAMatrix(v)).asarray() * direction).sum(axis=0, keepdims=True)
    np.testing.assert_allclose((ahead - behind) / 0.02, slopes, atol=0.01)


def test_the_mcrbm_prefers_real_epochs_to_shuffled_bands(cm, night):
    features, stages = night
    shuffled = np.random.default_rng(0).permuted(features, axis=1)
    untrained, trained = (sleep_states.train(features, updates) for updates in (0, 400))

    def preference(model):
        real, fake = (model.free_energy(cm.CUDAMatrix(v)).asarray().mean() for v in (features, shuffled))
        return fake - real

    assert abs(preference(untrained)) < 0.5 and preference(trained) > 2
    assert sleep_states.agreement(untrained, features, stages) < 0.5


def test_the_mcrbms_states_are_the_stages(cm, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["sleep_states", "--hours", "3"])
    sleep_states.main()
    found, guessed = (
        float(line.split("%")[0].split()[-1]) for line in capsys.readouterr().out.splitlines()[-2:]
    )
    assert found > 90 and guessed < 50
