"""The largest data that is read. Beyond these, reading stops at once."""

from echomote.errors import InputError

MAX_FILE_BYTES = 4 * 2**30  # of one file, unpacked
MAX_FILES = 2_000_000
MAX_CHANNELS = 4096
MAX_WINDOWS = 20_000_000
MAX_RESAMPLED_VALUES = 2**29
LAZY_FOLDER_BYTES = 2**30


def refuse_beyond(limit: int, count: float, what: str, place: str, cure: str) -> None:
    if count > limit:
        raise InputError(f"{place}: more than {limit:,} {what}, which is the limit. {cure}")
