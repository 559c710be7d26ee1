"""Reads recordings as people save them, cuts windows, and splits them fairly."""

from echomote.data.bundled import load_japanese_vowels
from echomote.data.dataset import Dataset
from echomote.data.options import ReadOptions
from echomote.data.reading import read
from echomote.data.splits import holdout, validation_groups

__all__ = ["Dataset", "ReadOptions", "holdout", "load_japanese_vowels", "read", "validation_groups"]
