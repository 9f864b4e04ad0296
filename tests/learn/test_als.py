import numpy as np
import pytest
import scipy.sparse

import anymat as am
from anymat.learn import ALS
from tests.support.samples import ratings


def test_ratings_of_low_rank_are_predicted(device):
    known, held_out = ratings()
    model = ALS(3, regularization=0.1, device=device).fit(known)
    pairs = held_out.tocoo()
    errors = model.predict(pairs.row, pairs.col) - pairs.data
    assert -model.score(held_out) == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert -model.score(held_out) < 0.25


def test_the_scale_of_ratings_does_not_matter():
    known, held_out = ratings()
    assert ALS().fit(known * 1000).score(held_out * 1000) == pytest.approx(
        1000 * ALS().fit(known).score(held_out)
    )


@pytest.mark.parametrize(("rank", "dtype"), [(3, np.float64), (40, np.float64), (40, np.float32)])
def test_implicit_factors_solve_the_weighted_least_squares(device, rank, dtype):
    # The first user has so many items that a GPU gives them a whole block.
    counts = np.random.default_rng(0).poisson([[2.0]] + [[0.05]] * 19, (20, 700)).astype(dtype)
    model = ALS(rank, implicit=True, alpha=3, regularization=2, max_iter=2, device=device).fit(counts)
    items = model.item_factors_.astype(float)
    expected = [
        np.linalg.solve(
            items.T * (1 + 3 * row) @ items + 2 * np.eye(rank), items.T @ ((1 + 3 * row) * (row > 0))
        )
        for row in counts
    ]
    np.testing.assert_allclose(model.transform(counts), expected, atol=1e-4)


@pytest.mark.parametrize("items", [9, 900])
@pytest.mark.parametrize("repeats", [False, True])
def test_recommendations_are_the_best_unseen_items(device, items, repeats):
    known, _ = ratings(30, items)
    model = ALS(3, regularization=1, max_iter=2, device=device).fit(known)
    scores = (
        model.user_factors_ @ model.item_factors_.T
        + model.user_biases_[:, None]
        + model.item_biases_
        + model.mean_
    )
    if not repeats:
        scores[known.toarray() != 0] = -np.inf
    users = np.array([5, 0, 29, 5])
    order = np.argsort(-scores[users])[:, :7]
    expected = np.take_along_axis(scores[users], order, 1)
    found, values = model.recommend(users, 7, repeats=repeats)
    np.testing.assert_array_equal(found, np.where(expected > -np.inf, order, -1))
    np.testing.assert_allclose(values, expected)
    with pytest.raises(am.OutOfRange, match="from 0 to 29"):
        model.recommend([30])


def test_recall_is_the_share_of_held_out_items_among_ten():
    known, held_out = (abs(part) for part in ratings())
    model = ALS(4, implicit=True).fit(known)
    best, _ = model.recommend(np.arange(120))
    recalls = [
        np.isin(np.flatnonzero(row), items).mean()
        for row, items in zip(held_out.toarray(), best, strict=True)
        if row.any()
    ]
    assert model.score(held_out) == pytest.approx(np.mean(recalls))


def test_a_stored_zero_is_a_rating_and_a_stranger_gets_the_biases():
    known = scipy.sparse.csr_array(([0.0, 10, 0, 10], [0, 1, 0, 1], [0, 2, 4]))
    model = ALS(1, regularization=0.01, max_iter=1000).fit(known)
    np.testing.assert_allclose(
        model.predict([0, 1, -1, -1], [0, 1, 1, -1]), [0, 10, min(10, 5 + model.item_biases_[1]), 5], atol=0.1
    )


def test_new_users_get_ratings_and_their_best_new_item(device):
    known, held_out = ratings()
    model = ALS(3, regularization=0.1, device=device).fit(known[20:])
    predicted, truth = model.predict_ratings(known[:20]), held_out[:20].toarray()
    assert np.abs(predicted - truth)[truth != 0].mean() < 0.2
    best = np.where(known[:20].toarray(), -np.inf, predicted).max(1)
    np.testing.assert_array_equal(predicted[np.arange(20), model.predict(known[:20])], best)


def test_partial_fit_takes_new_users():
    known, held_out = ratings()
    model = ALS(3, regularization=0.1).fit(known[:100]).partial_fit(known)
    assert -model.score(held_out) < 0.3
