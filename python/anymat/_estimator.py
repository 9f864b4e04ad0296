"""scikit-learn's conventions, without scikit-learn."""

import inspect
from typing import Any, Self

import numpy as np

from anymat._core import Error, InvalidArgument

RandomState = int | np.random.RandomState | np.random.Generator | None


class NotFittedError(Error, ValueError, AttributeError):
    """A model was used before it was fitted."""


class Estimator:
    """The constructor of a subclass keeps each argument unchanged, in an attribute of the same name."""

    n_features_in_: int

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Changes the constructor's arguments, for the next fit."""
        known = self.get_params()
        if unknown := sorted(params.keys() - known.keys()):
            raise InvalidArgument(
                f"{type(self).__name__} has no parameter {unknown[0]}; it has {', '.join(known)}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")


def to_seed(random_state: RandomState) -> int:
    """A number is the seed itself. Otherwise one is drawn, with None from fresh entropy."""
    if isinstance(random_state, int | np.integer):
        if not 0 <= random_state < 2**64:
            raise InvalidArgument(f"random_state must be from 0 to 2**64 - 1, not {random_state}")
        return int(random_state)
    return int.from_bytes((random_state or np.random.default_rng()).bytes(8))
