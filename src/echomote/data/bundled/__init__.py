"""The data set that comes with the package."""

from importlib.resources import files

import numpy as np

from echomote.data.dataset import Dataset
from echomote.data.options import ReadOptions
from echomote.data.pieces import default_channels

_STORED_PER_UNIT = 1e6  # the source has six decimals, so integers hold it exactly


def load_japanese_vowels() -> Dataset:
    """640 utterances of /ae/ by nine speakers, 12 cepstral coefficients a step; the label is the speaker.

    `official_split()` gives the 270 training and 370 test recordings. By Mineichi Kudo, Jun Toyama and
    Masaru Shimbo: UCI data set 128, CC BY 4.0; taken from the copy in the aeon package.
    """
    with (files(__name__) / "japanese_vowels.npz").open("rb") as file, np.load(file) as stored:
        steps = np.ascontiguousarray(stored["millionths"].T) / _STORED_PER_UNIT
        lengths, speakers, is_test = stored["lengths"], stored["speakers"], stored["is_test"]
    channels = default_channels(steps.shape[1])
    return Dataset(
        X=np.split(steps, np.cumsum(lengths, dtype=np.intp)[:-1]),
        y=speakers.astype(str).astype("U1"),
        names=[f"utterance {number + 1}" for number in range(len(lengths))],
        parts=np.where(is_test, "test", "train"),
        channels=channels,
        layout="Japanese Vowels (Kudo, Toyama and Shimbo; UCI data set 128, CC BY 4.0)",
        options=ReadOptions(channels=channels),
    )
