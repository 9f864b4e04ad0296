"""What each of three ranks runs. The arguments are the folder of data and the device."""

import copy
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

import anymat as am
from anymat import _ranks, learn

comm, folder, device = MPI.COMM_WORLD, Path(sys.argv[1]), sys.argv[2]
cores = am.thread_count()
# So that small exchanges go in pieces too.
_ranks.PIECE_BYTES = 1000

x, y = am.io.read(folder / "whole.svm")
x, own = x.astype(float), slice(*[0, 500, 500, 900][comm.rank :][:2])
alone = learn.LogisticRegression(device=device).fit(x, y)
shared = learn.LogisticRegression(device=device, comm=comm).fit(x[own], y[own])
assert list(shared.classes_) == list(alone.classes_)
np.testing.assert_allclose(shared.coef_, alone.coef_, atol=1e-6)
assert shared.score(x[own], y[own]) == pytest.approx(alone.score(x, y))
assert am.thread_count() == max(1, cores // 3)

assert pickle.loads(pickle.dumps(shared)).comm == comm
shared.comm = comm.Dup()
assert copy.copy(shared).comm is copy.deepcopy(shared).comm is shared.comm
restored = pickle.loads(pickle.dumps(shared))
assert restored.comm is None
np.testing.assert_array_equal(restored.predict(x), shared.predict(x))

alone, shared = (learn.KMeans(4, device=device, comm=given).fit(folder / "shards") for given in (None, comm))
np.testing.assert_allclose(shared.cluster_centers_, alone.cluster_centers_, atol=1e-4)

am.set_thread_count(cores + 1)
with pytest.raises(am.Error, match="NaN" if comm.rank == 2 else "rank 2 failed"):
    learn.PCA(2, device=device, comm=comm).fit(np.full((5, 3), np.nan if comm.rank == 2 else 1))
assert am.thread_count() == cores + 1

# With several threads now, these factors are exchanged in the background.
_ranks.PIECE_BYTES = 2**30
alone, shared = (
    learn.ALS(40, max_iter=1, device=device, comm=given).fit(folder / "users.csv") for given in (None, comm)
)
np.testing.assert_allclose(shared.user_factors_, alone.user_factors_, atol=1e-4)

if (count := comm.allreduce(1)) and comm.rank == 0:
    print(count, "ranks agree")
