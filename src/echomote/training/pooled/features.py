"""Draws a reservoir, runs the examples through it, and prepares every ridge readout of its features."""

from dataclasses import dataclass

from echomote import compute
from echomote.model import Array, Reservoir, Signal, Standardiser
from echomote.training.pooled.batches import require_pooled_steps, sum_batches
from echomote.training.pooled.examples import Examples
from echomote.training.pooled.standardise import in_deviations
from echomote.training.reservoir.settings import Settings
from echomote.training.ridge import RidgePath, require_memory


@dataclass(frozen=True)
class Features:
    """A drawn reservoir, and all the readouts that its features allow."""

    signal: Signal
    reservoir: Reservoir
    standardiser: Standardiser
    factors: Array
    path: RidgePath  # of the features times the factors


def extract(
    examples: Examples,
    settings: Settings,
    seed: int,
    threads: int,
    *,
    whole: bool = True,
    rough: bool = False,
    keep: bool = False,
) -> Features:
    """Unless `whole`, only the sample is used. `keep` saves the result for one later call that is alike."""
    recipe = repr((settings, seed, rough))
    if not keep and (kept := examples.kept.pop(recipe, None)):
        return kept
    statistics, rows = examples.statistics, examples.rows
    require_pooled_steps(statistics.recordings, settings.washout, rows)
    signal, reservoir = examples.draw(settings, seed)
    side = reservoir.features if examples.sampled else min(reservoir.features, len(rows))
    require_memory(
        5 * side**2 + 5 * len(rows) * reservoir.features, f"a readout of {reservoir.features:,} features"
    )
    features = compute.features(signal, reservoir, statistics.recordings, threads)
    standardiser, factors = examples.prepare(reservoir, features)
    moments = (
        sum_batches(examples, signal, reservoir, standardiser, threads).scaled(factors)
        if whole and examples.sampled
        else None
    )
    table = in_deviations(standardiser, features) * factors
    path = RidgePath(table, examples.targets(rows), examples.weights[rows], moments, rough)
    found = Features(signal, reservoir, standardiser, factors, path)
    if keep and not examples.sampled:
        examples.kept[recipe] = found
    return found
