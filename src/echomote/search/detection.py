"""Sizes an anomaly detector to a chip. Normal data alone cannot rank settings, so nothing is searched."""

from echomote.errors import InputError
from echomote.search.classification import Classification
from echomote.search.problem import Score
from echomote.search.space import Params

ENOUGH_FEATURES = 128


class Detection(Classification):
    def complete(self, params: Params) -> Params:
        """A detector is always an integer model."""
        return {name: value for name, value in super().complete(params).items() if name != "precision"}

    def trusts(self, default: Params) -> bool:
        return False

    def promise(self, params: Params) -> float:
        """Long frames hide a fast vibration, so the richest structure wins once it has enough features."""
        return float(min(self.configured(params)._blank(self.examples).reservoir.features, ENOUGH_FEATURES))

    def score(self, params: Params, seed: int, subset: bool = False) -> Score:
        raise InputError("normal data alone cannot tell a good detector from a poor one. Pass n_trials=0.")
