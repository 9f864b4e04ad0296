"""What all learners share. The engine gets a model as a record: a dict of its options and its results."""

import inspect
import os
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from anymat import _core
from anymat._core import InvalidArgument, Matrix, SparseMatrix, WrongType, _Data
from anymat._estimator import Estimator, RandomState, to_seed
from anymat._messages import in_learners_terms
from anymat._ranks import Ranks, together
from anymat.learn._inputs import check_names, column_names, names_files, to_table, to_weights

Record = dict[str, Any]
File = str | os.PathLike[str]
Use = Literal["fit", "score", "apply"]
# The engine's learn::Output.
PREDICTIONS, FACTORS, SCORES, PROBABILITIES = range(4)


@cache
def defaults_of(kind: str) -> Record:
    return _core._complete({"model": kind})


def is_option(name: str) -> bool:
    return not (name == "model" or name.startswith(("_", "data.")) or name.endswith("_"))


class Learner(Estimator):
    """X may be an array, a sparse matrix, a data frame, a tensor on a GPU, or the name of files to stream.

    Parameters that are None are chosen from the data. `device` is "auto", "cpu", "cuda" or "cuda:N". With
    `comm`, an mpi4py communicator, each rank passes its own rows to fit and score, or all the same files.
    """

    _kind: ClassVar[str]
    _fitted_sign = "_fitted"
    # Results that are one row or one column in the engine.
    _rows: ClassVar[tuple[str, ...]] = ()
    _columns: ClassVar[tuple[str, ...]] = ()
    # scikit-learn's parameters of which only the default is offered.
    _fixed: ClassVar[tuple[str, ...]] = ()

    random_state: RandomState
    device: str | None
    comm: Any
    n_iter_: int
    converged_: bool
    device_: str
    held_out_: dict[str, float]
    feature_names_in_: NDArray[np.object_]
    # The options of the fit, the schema of its data, and what partial_fit needs.
    _fitted: Record

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Takes a constructor's locals()."""
        vars(self).update(
            {name: value for name, value in arguments.items() if name not in ("self", "__class__")}
        )

    def _translate(self, options: Record) -> None:
        """Turns scikit-learn's spellings into the engine's."""

    @classmethod
    def _parameters(cls, record: Record) -> Record:
        """The reverse."""
        return {
            name: record.get(name)
            for name in inspect.signature(cls).parameters
            if name in defaults_of(cls._kind)
        }

    def _options(self) -> Record:
        options = self.get_params()
        for name in self._fixed:
            if options[name] != (default := inspect.signature(type(self)).parameters[name].default):
                raise InvalidArgument(f"{self._kind} offers only {name}={default!r}, not {options[name]!r}")
        options["random_state"] = to_seed(self.random_state) % 2**63
        self._translate(options)
        defaults = defaults_of(self._kind)
        known = {name: self._plain(name, value) for name, value in options.items() if name in defaults}
        return {"model": self._kind} | {
            name: value for name, value in known.items() if value is not None or defaults[name] is None
        }

    def _plain(self, name: str, value: object) -> object:
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if isinstance(value, Integral):
            return int(value)
        if isinstance(value, Real):
            return float(value)
        if value is None or isinstance(value, str) or (isinstance(value, np.ndarray) and value.ndim == 2):
            return value
        raise WrongType(f"{self._kind}: {name} cannot be {value!r}")

    def _record(self) -> Record:
        self._check_fitted()
        record = dict(self._fitted)
        for name in defaults_of(self._kind).keys() & vars(self).keys():
            if name.endswith("_"):
                value = getattr(self, name)
                if name in self._rows + self._columns:
                    value = np.reshape(value, (1, -1) if name in self._rows else (-1, 1))
                record[name] = self._plain(name, value)
        return record

    def _absorb(self, record: Record) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._fitted = {name: value for name, value in record.items() if not name.endswith("_")}
        for name, value in record.items():
            if name.endswith("_") and value is not None:
                setattr(self, name, value.ravel() if name in self._rows + self._columns else value)
        if record["data.feature_names"]:
            self.feature_names_in_ = np.array(record["data.feature_names"], dtype=object)

    @classmethod
    def _from_record(cls, record: Record, device: str | None) -> Self:
        record = _core._complete(record)
        parameters: Record = cls._parameters(record) | {"device": device}
        model = cls(**parameters)
        model._absorb(record)
        return model

    def _targets(
        self, y: Any, weights: Any, record: Record, ranks: Ranks | None, use: Use
    ) -> tuple[Any, Any]:
        """The engine's y and weights. A fit notes in `record` what it finds out about them."""
        return None, weights

    def _data(
        self, use: Use, record: Record, X: Any, y: Any = None, weights: Any = None, ranks: Ranks | None = None
    ) -> _Data:
        if names_files(X):
            if weights is not None or not (y is None or names_files(y)):
                raise InvalidArgument(
                    "where X names files, y may name a column or files, and there are no weights"
                )
            is_column = isinstance(y, str) and not any(mark in y for mark in "*%/\\") and not Path(y).exists()
            label, labels = (y, "") if is_column else ("", os.fspath(y or ""))
            try:
                return _Data.in_files(X, record, label, labels, use != "apply", ranks)
            except InvalidArgument as error:
                raise type(error)(in_learners_terms(str(error))) from None
        table = to_table(X)
        check_names(column_names(X), record.setdefault("data.feature_names", column_names(X)))
        weights = to_weights(weights, table.shape[0])
        y, weights = self._targets(y, weights, record, ranks, use)
        described = ("data.feature_names", "data.classes", "data.many_labels")
        return _Data.in_memory(
            table, y, weights, {name: record[name] for name in described if name in record}, ranks
        )

    def _fit(
        self,
        X: Any,
        y: Any,
        weights: Any,
        *,
        partial: bool = False,
        known: Record | None = None,
        validation: Any = None,
        holdout: float = 0.0,
        checkpoint: File | None = None,
        checkpoint_seconds: float = 60.0,
    ) -> Self:
        with together(self.comm) as ranks:
            earlier = self._record() if partial and hasattr(self, "_fitted") else known or {}
            record = {name: value for name, value in earlier.items() if not is_option(name)} | self._options()
            data = self._data("fit", record, X, y, weights, ranks)
            if validation is not None:
                given = validation if isinstance(validation, tuple) else (validation, None)
                validation = self._data("score", record | data.schema(), given[0], given[1], None, ranks)
            verbose = bool(getattr(self, "verbose", False)) and not (ranks and ranks.rank)
            result = _core._fit(
                record,
                data,
                partial,
                self.device,
                validation,
                holdout,
                checkpoint,
                checkpoint_seconds,
                verbose,
            )
        self._absorb(result | {name: value for name, value in record.items() if name.startswith("_python.")})
        if checkpoint:
            Path(checkpoint).unlink(missing_ok=True)
        return self

    def _apply(self, output: int, X: Any) -> Any:
        """A Matrix for anymat's own matrices, else a NumPy array."""
        record = self._record()
        result = _core._apply(record, self._data("apply", record, X), output, self.device)
        return result if isinstance(X, Matrix | SparseMatrix) else result.numpy()

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
        """All measures of the model's quality on the data, as `anymat score` gives them."""
        with together(self.comm) as ranks:
            record = self._record()
            return _core._score(record, self._data("score", record, X, y, sample_weight, ranks), self.device)

    def save(self, path: File) -> None:
        """Writes a safetensors file, whole or not at all, for anymat.load and the command."""
        _core._save(self._record(), path)

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this.
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=False), input_tags=InputTags(sparse=True))


class Transformer(Learner):
    """A model without labels, which gives each sample factors."""

    components_: NDArray[np.floating[Any]]
    _positive_only: ClassVar[bool] = False

    def fit(self, X: Any, y: Any = None, **settings: Any) -> Self:
        """Fits the model afresh. y is ignored, unless X names a table and y its column of labels.

        Settings:
            validation: Data to score during the fit, which leaves its scores in held_out_.
            holdout: Or the share of rows to score and leave out of the fit.
            checkpoint, checkpoint_seconds: A file that the same call resumes from, and its interval.
        """
        return self._fit(X, y, None, **settings)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Goes on from the model's present state, with one pass over further data."""
        return self._fit(X, y, None, partial=True)

    def transform(self, X: Any) -> Any:
        """Samples x components."""
        return self._apply(FACTORS, X)

    def fit_transform(self, X: Any, y: Any = None, **settings: Any) -> Any:
        """fit, then transform."""
        return self.fit(X, y, **settings).transform(X)

    @property
    def n_components_(self) -> int:
        """How many were found."""
        return len(self.components_)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The factors' names, such as pca0, pca1..."""
        self._check_fitted()
        return np.array([f"{self._kind.lower()}{index}" for index in range(self.n_components_)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(["float64", "float32"])
        tags.input_tags.positive_only = self._positive_only
        return tags
