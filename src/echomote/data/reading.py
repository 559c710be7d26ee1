"""`read`: from a path to a Dataset."""

from pathlib import Path
from typing import Any

import numpy as np

from echomote.data.archives import read_arff, read_ts, read_ucr
from echomote.data.dataset import Dataset
from echomote.data.npz import read_npz
from echomote.data.options import ReadOptions
from echomote.data.pieces import Piece, default_channels
from echomote.data.sources import list_files
from echomote.errors import InputError


def read(source: Any, *, like: ReadOptions | None = None, **options: Any) -> Dataset:
    """Reads recordings from a file or a folder."""
    settings = ReadOptions.from_dict({**(like.to_dict() if like else {}), **options})
    pieces: list[Piece] = []
    for file in list_files(Path(source)):
        reader = {".ts": read_ts, ".arff": read_arff, ".tsv": read_ucr}.get(file.suffix)
        if file.suffix == ".npz":
            pieces += read_npz(file.read(), file.name, settings.task)
        elif reader:
            for piece in reader(file.utf8(None).decode(), file.name):
                piece.part = "test" if file.stem.endswith("_TEST") else "train"
                pieces.append(piece)
    if not pieces:
        raise InputError(f"{source} holds no .ts, .tsv, .arff or .npz recordings.")
    return Dataset(
        X=[piece.values for piece in pieces],
        y=None if pieces[0].label is None else np.array([piece.label for piece in pieces]),
        names=[piece.name for piece in pieces],
        parts=np.array([piece.part or "train" for piece in pieces]),
        channels=pieces[0].channels or default_channels(pieces[0].values.shape[1]),
        options=settings,
    )
