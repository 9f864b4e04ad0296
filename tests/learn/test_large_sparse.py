"""Sparse float32 data that is large enough for a GPU to round its tables, beside the CPU, which does not."""

import functools

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse

from anymat.learn import ALS, NMF, LatentDirichletAllocation, LinearRegression, LogisticRegression


@pytest.fixture
def gpu(device):
    if device == "cpu":
        pytest.skip("only a GPU rounds")
    return device


@functools.cache
def counts():
    """Its columns have up to 20,000 nonzeros, and so take each kind of kernel. The last has none."""
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(20_001), 40)
    columns = ((1500 ** rng.random(len(rows))).astype(int) - 1) * (1 + rows % 3) % 1500
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (20_001, 1501))


def distance(ours, exact):
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("rank", [37, 64])
def test_nmf_reaches_the_same_error(gpu, rank):
    ours, exact = (NMF(rank, tol=3e-3, device=place).fit(counts()) for place in (gpu, "cpu"))
    assert ours.reconstruction_err_ == pytest.approx(exact.reconstruction_err_, rel=2e-3)
    some = counts()[:40]
    expected = [scipy.optimize.nnls(ours.components_.T, row)[0] for row in some.toarray()]
    codes = ours.transform(some)
    assert distance(codes @ ours.components_, expected @ ours.components_) < 2e-4


def test_nmf_stops_rounding_before_that_limits_it(gpu):
    rng = np.random.default_rng(0)
    codes = scipy.sparse.csr_array((1 + rng.random(8000), np.arange(8000) % 20, np.arange(8001)))
    x = (codes @ scipy.sparse.csr_array(np.eye(20).repeat(100, 1) * rng.random(2000))).astype(np.float32)
    model = NMF(24, device=gpu).fit(x)
    assert distance(model.transform(x[:40]) @ model.components_, x[:40].toarray()) < 2e-3


def test_lda_takes_the_same_steps(gpu):
    def topics(place):
        settings = {"learning_method": "online", "batch_size": 7000, "max_iter": 1, "max_doc_update_iter": 5}
        model = LatentDirichletAllocation(37, device="cpu", total_samples=20_000, **settings).fit(counts())
        return model.set_params(device=place).partial_fit(counts()).components_

    assert distance(topics(gpu), topics("cpu")) < 5e-3


def test_als_finds_the_same_scores(gpu):
    ours, exact = (ALS(37, implicit=True, max_iter=2, device=place).fit(counts()) for place in (gpu, "cpu"))
    assert distance(*(each.user_factors_[:200] @ each.item_factors_.T for each in (ours, exact))) < 0.01


def test_als_fits_ratings_as_well(gpu):
    ours, exact = (ALS(37, device=place).fit(counts()) for place in (gpu, "cpu"))
    assert ours.score(counts()) == pytest.approx(exact.score(counts()), rel=0.01)


@pytest.mark.parametrize(
    ("kind", "solver", "outputs"),
    [(LogisticRegression, "adagrad", 36), (LinearRegression, "adam", 37), (LinearRegression, "sgd", 261)],
)
def test_stochastic_steps_reach_the_same_weights(gpu, kind, solver, outputs):
    rng = np.random.default_rng(1)
    long_and_empty = (rng.random((10, 1501)) < np.arange(10)[:, None] / 10).astype(np.float32)
    x = scipy.sparse.vstack([counts(), scipy.sparse.csr_array(long_and_empty)], "csr")
    y = x @ rng.standard_normal((1501, outputs), np.float32)
    y = scipy.sparse.csr_array(y > np.median(y, 0)) if kind is LogisticRegression else y
    ours, exact = (
        kind(solver=solver, batch_size=2000, max_iter=2, device=place).fit(x, y) for place in (gpu, "cpu")
    )
    assert distance(ours.coef_, exact.coef_) < 0.02
    assert distance(ours.intercept_, exact.intercept_) < 0.02
