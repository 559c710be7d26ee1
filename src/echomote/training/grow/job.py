"""The jobs whose rings can be chosen."""

from abc import abstractmethod
from typing import Any

from echomote.compute import thread_count
from echomote.training.grow.tutor import Tutor
from echomote.training.job import Parameters, seed_of
from echomote.training.pooled.batches import require_pooled_steps
from echomote.training.pooled.job import PooledJob


class TutoredJob(PooledJob):
    def tutor(self, parameters: Parameters) -> Tutor:
        """Kept, as every trial and the last fit learn the same lessons."""
        washout, seed = int(self.settings(parameters).washout), seed_of(parameters["random_state"])
        kind, *own = self._tutor_kind(parameters)
        if (recipe := repr((kind, own, washout, seed))) not in self.examples.kept:
            require_pooled_steps(self.examples.statistics.recordings, washout, self.examples.rows)
            threads = thread_count(parameters["n_jobs"])
            self.examples.kept[recipe] = kind(*own, self.examples, washout, seed, threads)
        tutor: Tutor = self.examples.kept[recipe]
        return tutor

    @abstractmethod
    def _tutor_kind(self, parameters: Parameters) -> tuple[Any, ...]:
        """Its class, and the arguments that come before those of every tutor."""
