"""Scores a search's jobs: on this machine's threads, on a device, or on a cluster's workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain, groupby
from typing import Any

from echomote import compute
from echomote.compute.device import run_together
from echomote.compute.resources import current, using
from echomote.compute.threads import serial_blas
from echomote.search.classification import Classification
from echomote.search.problem import Problem, Score
from echomote.search.trials import ROUND, Job, Scorer
from echomote.training.reservoir.draw import make_reservoir, make_signal

TRIALS_A_THREAD = 4  # in a round, so that little of it is spent waiting for its last trial
FEWEST_ROUNDS = 4  # the sampler learns only between them


def usual_round(count: int) -> int:
    """How many of a search's trials to choose at once."""
    cluster = current().cluster
    if cluster is None:
        return ROUND
    threads = cluster.threads()
    return max(ROUND, threads, min(TRIALS_A_THREAD * threads, count // FEWEST_ROUNDS))


@contextmanager
def scoring(problem: Problem) -> Iterator[Scorer]:
    on_device = current().device is not None

    def grouped(jobs: Sequence[Job]) -> list[list[Job]]:
        if not on_device:
            return [[job] for job in jobs]
        return [list(group) for _, group in groupby(jobs, lambda job: (id(job[0]), job[2]))]

    cluster = current().cluster
    with current().sharing(problem) if cluster else _threads(problem) as spread:
        yield lambda jobs: chain.from_iterable(spread(_score, grouped(jobs)))


@contextmanager
def _threads(problem: Problem) -> Iterator[Callable[..., Iterable[Any]]]:
    pool, device = ThreadPoolExecutor(compute.thread_count(problem.estimator.n_jobs)), current().device

    def run(function: Callable[..., Any], job: Any) -> Any:
        with using(device=device):
            return function(problem, job)

    try:
        with serial_blas():
            yield lambda function, jobs: pool.map(lambda job: run(function, job), jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _score(problem: Problem, jobs: Sequence[Job]) -> list[Score]:
    """The jobs differ only in their seeds."""
    with _one_pass(problem, jobs):
        return [problem.score(*job) for job in jobs]


def _one_pass(problem: Problem, jobs: Sequence[Job]) -> AbstractContextManager[None]:
    if len(jobs) == 1 or not isinstance(problem, Classification):
        return nullcontext()
    params, _, subset = jobs[0]
    examples, settings = (
        problem.subset if subset else problem.examples,
        problem.configured(params)._settings(),
    )
    signal = make_signal(settings, examples.statistics, examples.channels, examples.sample_rate)
    reservoirs = [make_reservoir(settings, examples.statistics, seed) for _, seed, _ in jobs]
    return run_together(signal, reservoirs, examples.statistics.recordings)
