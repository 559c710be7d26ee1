"""Reads recordings as people save them, cuts windows, and splits them fairly."""

from echomote.data.bundled import load_japanese_vowels
from echomote.data.dataset import Dataset
from echomote.data.options import ReadOptions
from echomote.data.reading import read
from echomote.data.splits import holdout, validation_groups
from echomote.data.whole.log import Interval, Log, Logs
from echomote.data.whole.reading import read_logs

__all__ = [
    "Dataset",
    "Interval",
    "Log",
    "Logs",
    "ReadOptions",
    "holdout",
    "load_japanese_vowels",
    "read",
    "read_logs",
    "validation_groups",
]
