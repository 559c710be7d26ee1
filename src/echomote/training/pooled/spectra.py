"""Takes examples through a front end, once for all the fits that follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from echomote import compute, engine
from echomote.compute.resources import progress_bar
from echomote.compute.spill import spill
from echomote.engine.front_end import require_spectra
from echomote.engine.recordings import BATCH_RECORDINGS
from echomote.errors import InputError
from echomote.model import Array, FrontEnd, Model, Signal, changed
from echomote.training.front_end.design import counts_for
from echomote.training.front_end.variation import Varier
from echomote.training.job import Parameters
from echomote.training.pooled.examples import Examples
from echomote.training.pooled.stream import SOUND_LEAD, SOUND_QUIET, StreamSettings, framed_as_triggered
from echomote.training.reservoir.draw import column_names

COPIES = 3  # of each recording ...
MOST_COPIES, MOST_COPIED_VALUES = 12_288, 1 << 27  # ... up to so many in all,
LEAST_COPIES = 0.5  # but never fewer than this


@dataclass
class Front:
    """A front end, with the signal that it takes and the examples that it took."""

    signal: Signal
    front_end: FrontEnd
    samples: Examples | None

    @classmethod
    def of(cls, samples: Examples, front_end: FrontEnd) -> "Front":
        names = column_names("channel", samples.channels, front_end.channels)
        rate = None if samples.sample_rate is None else float(samples.sample_rate)
        return cls(
            Signal(names, counts_for(samples.statistics), rate, origin=samples.origin), front_end, samples
        )

    def __getstate__(self) -> dict[str, Any]:
        """Trials read only the spectra, so only those are sent to a worker."""
        return vars(self) | {"samples": None}

    def before(self, model: Model) -> Model:
        return changed(model, signal=self.signal, front_end=self.front_end)  # type: ignore[no-any-return]

    def in_spectra(self, parameters: Parameters) -> Parameters:
        """The window and the hop are given in samples."""
        stream, front_end = StreamSettings.of(parameters), self.front_end
        if not stream.window:
            return {**parameters, "precision": "int"}
        if stream.window < front_end.span:
            raise InputError(
                f"a window of {stream.window} samples holds no spectrum. Raise it to {front_end.span}."
            )
        hop = max(1, round((stream.hop or stream.window) / front_end.hop))
        return {
            **parameters,
            "precision": "int",
            "window": int(front_end.spectra_in(stream.window)),
            "hop": hop,
        }

    def examples(self, stream: StreamSettings, varied: bool, keeps_loudness: bool, threads: int) -> Examples:
        """The recordings' spectra, followed by those of any varied copies."""
        assert self.samples is not None
        sources, lengths, count = [], [], len(self.samples.classes)
        with spill(np.float32) as levels, progress_bar("Spectra", count, count > BATCH_RECORDINGS) as advance:
            for rows, spectra, originals in self._pieces(stream, varied, keeps_loudness, threads):
                sources.append(rows)
                lengths.append(spectra.lengths)
                levels.append(spectra.values)
                advance(originals)
            recordings = engine.Recordings(levels.table(), np.concatenate(lengths))
        steps = self.front_end.output(self.signal)
        return self.samples.derived(recordings, np.concatenate(sources), steps)

    def _pieces(
        self, stream: StreamSettings, varied: bool, keeps_loudness: bool, threads: int
    ) -> Iterator[tuple[Array, engine.Recordings, int]]:
        assert self.samples is not None
        samples, front_end, done = self.samples, self.front_end, 0
        sample, count = samples.statistics.recordings, len(samples.classes)
        most = min(MOST_COPIES, MOST_COPIED_VALUES * len(sample) / sample.values.size)
        copies = varied * np.clip(most / count, LEAST_COPIES, COPIES)
        is_even = np.mean(sample.lengths == samples.statistics.typical_steps) > 0.5
        pause = front_end.samples_for(max(SOUND_LEAD, SOUND_QUIET)) if stream.trigger else 0
        varier = Varier(keeps_loudness, bool(stream.window or is_even), pause)
        for batch in engine.batches(samples.recordings, front_end.channels):
            require_spectra(front_end, batch.lengths, done, samples.names)
            rows, done = done + np.arange(len(batch)), done + len(batch)
            yield rows, compute.spectra(front_end, self.signal, batch, threads), len(batch)
            turns = np.floor((rows + 1) * copies) - np.floor(rows * copies)
            for turn in range(int(turns.max())):
                copied = varier.copies(batch, places := np.flatnonzero(turns > turn))
                spectra = compute.spectra(front_end, self.signal, copied, threads)
                yield (
                    rows[places],
                    framed_as_triggered(spectra, float(stream.trigger)) if stream.trigger else spectra,
                    0,
                )
