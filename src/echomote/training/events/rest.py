"""The background as the reservoir takes it, with varied copies, in a temporary file."""

import numpy as np

from echomote import compute
from echomote.compute.spill import spill
from echomote.engine import Recordings, pack
from echomote.training.events.background import Background
from echomote.training.front_end.variation import Varier
from echomote.training.pooled.spectra import COPIES, MOST_COPIED_VALUES, Front

STRETCH = 16  # times an event's length: the pieces in which it is learnt


def rest_in_steps(
    background: Background,
    length: int,
    front: Front | None,
    varier: Varier | None,
    threads: int,
) -> Recordings:
    """Sound is varied as the events were, or else the noise would mark them. `length` is an event's."""
    lengths, owed = [], 0.0
    share = min(COPIES, MOST_COPIED_VALUES / sum(map(len, background.learnt)))
    with spill(np.float32) as steps:
        for stretch in background.stretches(STRETCH * length):
            versions, (copies, owed) = [own := pack([stretch])], divmod(owed + share, 1)
            if varier and copies:
                versions.append(varier.copies(own, np.zeros(int(copies), int)))
            for version in versions:
                found = compute.spectra(front.front_end, front.signal, version, threads) if front else version
                lengths += found.lengths[found.lengths > 0].tolist()
                steps.append(found.values)
        return Recordings(steps.table(), np.array(lengths))
