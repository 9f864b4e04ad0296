"""Steps of learning algorithms."""

from cudamat._native import mult_by_sigmoid_deriv

__all__ = ["mult_by_sigmoid_deriv"]
