"""Chooses how to verify a model that labels recordings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from echomote import engine
from echomote.model import Model
from echomote.model.teaching import Teachable
from echomote.targets.chips import Target
from echomote.targets.verification import Verification
from echomote.targets.verify_classifier import verify_classifier
from echomote.targets.verify_stream import verify_stream
from echomote.targets.verify_teaching import Lessons, verify_teaching


def verify_recordings(
    model: Model, batches: Sequence[engine.Recordings], y: Any, target: Target, lessons: Lessons | None = None
) -> Verification:
    if not (isinstance(model.readout, Teachable) and model.readout.slots):
        return (verify_stream if model.stream else verify_classifier)(model, batches, y, target)
    if model.stream is None:
        return verify_teaching(model, batches, y, target, lessons)
    # Teaching is proven on single recordings, and the stream then runs with the memory that it led to.
    learning = verify_teaching(model, [batches[0].subset([0])], None, target, lessons)
    streaming = verify_stream(lessons.taught if lessons else model, batches, y, target)
    return replace(
        streaming,
        problems=streaming.problems + learning.problems,
        model_bytes=learning.model_bytes,
        details=streaming.details | learning.details,
    )
