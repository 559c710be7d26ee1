"""Chooses how to verify a model that labels recordings."""

from collections.abc import Sequence
from typing import Any

from echomote import engine
from echomote.model import Model
from echomote.targets.chips import Target
from echomote.targets.verification import Verification
from echomote.targets.verify_classifier import verify_classifier
from echomote.targets.verify_stream import verify_stream


def verify_recordings(
    model: Model, batches: Sequence[engine.Recordings], y: Any, target: Target
) -> Verification:
    return (verify_stream if model.stream else verify_classifier)(model, batches, y, target)
