"""Prices the candidates for a grown model, by asking the cost model what each part adds to a small one."""

from collections.abc import Callable, Sequence

import numpy as np

from echomote.model import Array
from echomote.training.grow.forward import Prices
from echomote.training.grow.pool import candidates_for
from echomote.training.reservoir.rings import Chosen, Rings
from echomote.training.reservoir.topologies import Source

Estimate = Callable[[Sequence[Chosen]], Array]  # a model's flash, RAM, time and slowest push


def smallest(rings: Rings, sources: Sequence[Source]) -> Chosen:
    """One feature of the slowest plain tap."""
    return Chosen(Source(sources[-1].frame), 0, (0,))


def price(
    rings: Rings, sources: Sequence[Source], estimate: Estimate, limits: Array, scales: Array, aim: float
) -> tuple[list[Chosen], Prices]:
    """The candidates that could fit, and their prices.

    Each kind of cost counts as its share of the room left, or of `scales` if that is less. `aim` is such a share.
    """
    seed = smallest(rings, sources)
    starts = [places.start for places in rings.families.values()]

    def ring(source: Source, family: int = 0, draw: int = 0) -> Chosen:
        return Chosen(source, draw, (starts[family],))

    def more(before: Sequence[Chosen], *added: Chosen) -> Array:
        return estimate([*before, *added]) - estimate(before)

    feature = (estimate([seed._replace(kept=(0, 1, 2, 3))]) - estimate([seed])) / 3
    own: dict[tuple[Source, int], Array] = {}
    shared: dict[object, Array] = {}
    for source in [each for each in sources if (estimate([seed, ring(each)]) <= limits).all()] or [
        seed.source
    ]:
        for family, start in enumerate(starts):
            own[source, start] = more([seed, ring(source, family)], ring(source, family)) - feature
        # The first ring on a tap pays for that, and for its frames if the other tap of that rate has not.
        twin, alone = Source(source.frame, not source.difference), more([seed], ring(source))
        beside = more([seed, ring(twin)], ring(source)) if twin in sources else alone
        shared[source.frame] = alone - beside
        shared[source] = beside - own[source, starts[0]] - feature
        # Only the channels that some ring reads are scaled.
        read = rings.inputs(source, 0)
        other = next((draw for draw in range(1, 9) if set(rings.inputs(source, draw)) != set(read)), 0)
        new = max(1, len(np.setdiff1d(rings.inputs(source, other), read)))
        channel = (
            more([seed, ring(source)], ring(source, 0, other)) - own[source, starts[0]] - feature
        ) / new
        shared |= {(source, each): channel for each in range(rings.channels)}
        shared[source] = shared[source] - len(read) * channel

    fixed = estimate([seed]) - own[seed.source, starts[0]] - feature
    slowest = [ring(seed.source, family) for family in range(len(starts))]
    for family, start in enumerate(starts if len(starts) > 1 else []):
        others = slowest[:family] + slowest[family + 1 :]
        shared["kernel", start] = more(others, slowest[family]) - own[seed.source, start] - feature
    fixed -= shared.get(("kernel", starts[0]), 0)

    candidates = candidates_for(rings, list(dict.fromkeys(source for source, _ in own)))
    columns = {part: index for index, part in enumerate(shared)}
    needs = np.zeros((len(candidates), len(columns)), bool)
    for row, (source, draw, kept) in zip(needs, candidates, strict=True):
        channels = [(source, each) for each in rings.inputs(source, draw)]
        parts = [source.frame, source, ("kernel", kept[0]), *channels]
        row[[columns[part] for part in parts if part in columns]] = True
    costs = np.maximum([own[each.source, each.kept[0]] for each in candidates], 0)
    used, room = needs.any(axis=0), limits - fixed + 1e-6
    weights = 1 / np.maximum(np.minimum(room, scales), 1)
    parts_costs = np.array(list(shared.values()))[used]
    return candidates, Prices(costs, parts_costs, needs[:, used], np.maximum(feature, 0), room, weights, aim)
