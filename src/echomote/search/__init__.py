"""Bayesian search for an estimator's settings, under a chip's budget."""

from echomote.search.estimator import ESNSearch

__all__ = ["ESNSearch"]
