import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster

import anymat as am
from anymat.learn import KMeans, MiniBatchKMeans
from tests.support.samples import blobs


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("cols", "count"), [(2, 5), (20, 40), (70, 130)])
def test_the_same_seeds_give_scikit_learns_clusters(device, form, cols, count):
    x, _ = blobs(700, cols, 9, spread=3)
    weights = np.random.default_rng(1).random(len(x))
    settings = {"init": x[:count], "n_init": 1, "tol": 0}
    ours = KMeans(count, device=device, **settings).fit(form(x), sample_weight=weights)
    theirs = cluster.KMeans(count, **settings).fit(x, sample_weight=weights)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-9)
    np.testing.assert_allclose(ours.transform(form(x)), theirs.transform(x), atol=1e-5)


@pytest.mark.filterwarnings("ignore:KMeans")
@given(
    st.integers(1, 150),
    st.sampled_from([1, 3, 16, 37]),
    st.sampled_from([1, 7, 16, 17, 140]),
    st.integers(0, 9),
)
def test_each_row_goes_to_its_nearest_centre(device, rows, cols, count, seed):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(rows + count, cols)) * 10.0 ** rng.integers(-6, 7)).astype(np.float32)
    model = KMeans(count, init=x[:count], max_iter=3, tol=1e9 if seed % 2 else 0, device=device)
    model.fit(x)
    distances = cdist(x, model.cluster_centers_, "sqeuclidean")
    for labels in (model.labels_, model.predict(x)):
        excess = distances[np.arange(len(x)), labels] - distances.min(1)
        assert excess.max() <= 1e-5 * x.var() * cols


@pytest.mark.parametrize(
    ("rows", "cols", "count"), [(33_000, 3, 20), (33_000, 131, 7), (3000, 131, 900), (900, 300, 300)]
)
def test_an_iteration_is_lloyds_for_many_rows_columns_and_centres(device, rows, cols, count):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(rows, cols)).astype(np.float32), rng.integers(3, size=rows)
    weights[:count] = 1
    before, after = (
        KMeans(count, init=x[:count], max_iter=iterations, tol=0, device=device) for iterations in (1, 2)
    )
    with pytest.warns(RuntimeWarning, match="not converged"):
        before.fit(x, sample_weight=weights), after.fit(x, sample_weight=weights)
    distances = cdist(x, before.cluster_centers_, "sqeuclidean")
    own = distances[np.arange(rows), before.labels_]
    np.testing.assert_allclose(own, distances.min(1), rtol=1e-6, atol=1e-6)
    assert before.inertia_ == pytest.approx(own @ weights, rel=1e-6)
    members = scipy.sparse.csr_array((weights.astype(float), (before.labels_, np.arange(rows))))
    np.testing.assert_allclose(after.cluster_centers_, members @ x / members.sum(1)[:, None], atol=1e-6)


def test_rows_and_centres_beyond_the_range_of_sixteen_bits_are_matched(device):
    rng = np.random.default_rng(0)
    sides = rng.normal(size=(2, 1500, 5)).astype(np.float32)
    sides[:, 1:40:6] *= np.float32(10) ** np.arange(2, 5.5, 0.5)[:, None]
    centres, x = np.vstack([sides[0, :40], -sides[0, :40]]), sides[1]
    model = KMeans(80, init=centres, device=device).fit(centres)
    distances = cdist(x, model.cluster_centers_, "sqeuclidean")
    np.testing.assert_allclose(distances[np.arange(len(x)), model.predict(x)], distances.min(1), rtol=1e-5)


def test_ties_that_sixteen_bits_cannot_tell_are_decided_in_float32(device):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(150, 24)).astype(np.float32)
    first, second = rng.integers(150, size=(2, 400))
    share = 0.5 + rng.choice([-2e-5, 2e-5], size=(400, 1))
    x = (share * centres[first] + (1 - share) * centres[second]).astype(np.float32)
    model = KMeans(150, init=centres, device=device).fit(centres)
    np.testing.assert_array_equal(model.predict(x), cdist(x, centres).argmin(1))


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
def test_separate_clusters_are_all_found_despite_an_offset(device, kind):
    x, truth = blobs(1500, 8, 12, spread=0.05)
    labels = kind(12, device=device).fit_predict((x + 1e4).astype(np.float32))
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 12


def test_a_few_far_rows_among_many_get_a_cluster():
    x = np.random.default_rng(0).normal(size=(60_000, 2))
    x[[17, 40_000]] = 1e3
    assert np.bincount(KMeans(2, device="cpu").fit(x).labels_).min() == 2


def test_empty_clusters_are_seeded_again(device):
    x, _ = blobs(200, 3, 4)
    model = KMeans(4, init=np.vstack([x[:1], np.full((3, 3), 1e3)]), device=device).fit(x)
    assert np.bincount(model.labels_, minlength=4).min() > 0


def test_too_few_distinct_rows_give_a_warning_and_finite_centres(device):
    with pytest.warns(RuntimeWarning, match="only 2 distinct clusters of 5"):
        model = KMeans(5, device=device).fit(np.tile([[0.1, 0.2], [3.0, 4.0]], (10, 1)))
    assert model.inertia_ == pytest.approx(0, abs=1e-20)


def test_sums_are_wide():
    """A float32 count stops at 2**24, and a float32 sum loses its terms long before."""
    x = np.full((2**24 + 2**20, 1), 0.7, np.float32)
    x[::2] = 0.9
    model = KMeans(1, init=[[0.0]], device="cpu").fit(x)
    assert model.cluster_centers_[0, 0] == pytest.approx(0.8, rel=1e-6)


def test_more_clusters_than_rows_are_refused():
    with pytest.raises(am.BadData, match="n_samples=3 should be >= n_clusters=8"):
        KMeans().fit(np.eye(3))


def test_partial_fits_follow_a_stream(device):
    x, _ = blobs(1200, 5, 6)
    model = MiniBatchKMeans(6, device=device)
    for part in np.split(x, 12):
        model.partial_fit(part)
    model.partial_fit(x[:1])
    assert -model.score(x) < 1.05 * cluster.KMeans(6, n_init=4, random_state=0).fit(x).inertia_


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("offset", [2024, 1e5])
def test_a_sparse_feature_far_from_zero_changes_nothing(device, kind, offset):
    truth = np.repeat(range(3), 100)
    near = (np.eye(3)[truth] + np.random.default_rng(0).normal(0, 0.1, (300, 3))).astype(np.float32)
    x = scipy.sparse.csr_array(np.c_[near, np.full(300, offset, np.float32)])
    model = kind(3, device=device).fit(x)
    assert len(set(zip(truth, model.labels_, strict=True))) == len(set(model.labels_)) == 3
    distances = cdist(near, model.cluster_centers_[:, :3])
    assert model.inertia_ == pytest.approx(np.sum(distances.min(1) ** 2), rel=1e-3)
    np.testing.assert_allclose(model.transform(x), distances, atol=2e-3)
