"""Finds the files of a source (a file, a folder or a .zip) and opens them, through .gz too."""

import codecs
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

from echomote.data.limits import MAX_FILE_BYTES, MAX_FILES, refuse_beyond
from echomote.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_CHUNK = 2**24
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)


@dataclass(slots=True, eq=False)
class File:
    name: str  # relative to the source, with forward slashes; a .zip or a workbook counts as a folder
    path: str
    size: int
    archive: "File | None" = None
    sheet: bytes | None = None  # a sheet of a workbook, as CSV
    stem: str = field(init=False)
    suffix: str = field(init=False)

    def __post_init__(self) -> None:
        base = self.name.rpartition("/")[2]
        base = base[:-3] if base.lower().endswith(".gz") else base
        stem, _, suffix = base.rpartition(".")
        self.stem, self.suffix = (stem, f".{suffix.lower()}") if stem else (base, "")

    @property
    def folders(self) -> list[str]:
        return [
            folder.rpartition(".")[0] if folder.lower().endswith((".zip", *WORKBOOKS)) else folder
            for folder in self.name.split("/")[:-1]
        ]

    @property
    def is_gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    def read(self) -> bytes:
        if self.sheet is not None:
            return self.sheet
        self._check(self.size)
        try:
            with self._open() as stream:
                return self._gunzipped(stream) if self.is_gzipped else stream.read()
        except _DAMAGE as error:
            raise _unreadable(self.name, error) from error

    def blocks(self, size: int) -> Iterator[bytes]:
        """What `read` gives, so many bytes at a time."""
        try:
            with self._open() as stream:
                unpacked = gzip.open(stream) if self.is_gzipped else stream  # noqa: SIM115
                while block := unpacked.read(size):
                    self._check(unpacked.tell())
                    yield block
        except _DAMAGE as error:
            raise _unreadable(self.name, error) from error

    def _open(self) -> IO[bytes]:
        return _opened(self.archive).open(self.path) if self.archive else open(self.path, "rb")  # noqa: PTH123

    def seekable(self) -> IO[bytes]:
        """For a look at its header. Only a packed file is read whole."""
        try:
            return io.BytesIO(self.read()) if self.archive or self.is_gzipped else self._open()
        except OSError as error:
            raise _unreadable(self.name, error) from error

    def _gunzipped(self, stream: IO[bytes]) -> bytes:
        """A file that is heading past the limit is first measured, with nothing kept."""
        chunks: list[bytes] = []
        size, measuring = 0, False
        with gzip.open(stream) as unpacked:
            while chunk := unpacked.read(_CHUNK):
                size += len(chunk)
                self._check(size)
                expected = size * self.size / stream.tell()
                measuring = measuring or expected > MAX_FILE_BYTES / 2
                chunks = [] if measuring else [*chunks, chunk]
            if measuring:
                unpacked.seek(0)
                return unpacked.read(size)
        return b"".join(chunks)

    def utf8(self, encoding: str | None) -> bytes:
        """The file's text as UTF-8, with no byte-order mark and with line feeds alone."""
        content = self.read()
        if self.sheet is None and (encoding or not content.isascii()):
            try:
                content = content.decode(encoding or "utf-8").encode()
            except (UnicodeError, LookupError) as error:
                raise self._not_text(encoding, error) from error
        return _line_feeds(content.removeprefix(codecs.BOM_UTF8))

    def utf8_blocks(self, encoding: str | None, size: int) -> Iterator[bytes]:
        """What `utf8` gives, about so many bytes at a time."""
        held, mark = b"", codecs.BOM_UTF8
        try:
            decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
            for block in self.blocks(size):
                if encoding or not block.isascii() or decoder.getstate()[0]:
                    block = decoder.decode(block).encode()
                block, mark = held + block.removeprefix(mark), b""
                settled = block.rstrip(b"\r")  # a line feed may follow
                held = block[len(settled) :]
                yield _line_feeds(settled)
            yield _line_feeds(held + decoder.decode(b"", final=True).encode())
        except (UnicodeError, LookupError) as error:
            raise self._not_text(encoding, error) from error

    def _not_text(self, encoding: str | None, error: Exception) -> InputError:
        return InputError(
            f"{self.name} is not {encoding or 'UTF-8'} text ({error}). "
            "Save it as UTF-8, or name its encoding, such as --encoding cp1252 or utf-16."
        )

    def _check(self, size: int) -> None:
        refuse_beyond(MAX_FILE_BYTES, size, "bytes", self.name, "Split it into a folder of smaller files.")


def _line_feeds(text: bytes) -> bytes:
    if b"\r" not in text:
        return text
    return text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _unreadable(name: str, error: Exception, cure: str = "Check that the file is whole.") -> InputError:
    return InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}. {cure}")


def _opened(archive: File) -> zipfile.ZipFile:
    return _opened_in(os.getpid(), archive)  # a forked worker must not share its parent's place in the file


@lru_cache(maxsize=2)  # a folder may hold more archives than a process may have open
def _opened_in(_process: int, archive: File) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(archive.read()) if archive.archive else archive.path)


close_archives = _opened_in.cache_clear


def list_files(path: Path) -> list[File]:
    """Every file of a source, in the same order on every system."""
    try:
        if path.is_dir():
            return sorted(_walk(path), key=lambda file: file.name)
        file = File(path.name, str(path), path.stat().st_size)
    except OSError as error:
        raise _unreadable(str(path), error, "Give a file or a folder of recordings.") from error
    return members(file, "") if file.suffix == ".zip" else [file]


def _walk(root: Path) -> list[File]:
    files: list[File] = []
    pending, seen = [(str(root.absolute()), "")], {root.resolve()}
    while pending:
        folder, prefix = pending.pop()
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_file():
                    files.append(File(prefix + entry.name, entry.path, entry.stat().st_size))
                    refuse_beyond(MAX_FILES, len(files), "files", str(root), "Read a part of the folder.")
                elif entry.is_dir() and entry.name[0] != "." and Path(entry.path).resolve() not in seen:
                    seen.add(Path(entry.path).resolve())
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
    return files


def members(archive: File, prefix: str) -> list[File]:
    """The files of a .zip, with the prefix before each name."""
    try:
        listed = [member for member in _opened(archive).infolist() if not member.is_dir()]
    except _DAMAGE as error:
        raise _unreadable(archive.name, error) from error
    refuse_beyond(MAX_FILES, len(listed), "files", archive.name, "Read a part of the archive.")
    total = sum(member.file_size for member in listed)
    refuse_beyond(MAX_FILE_BYTES, total, "bytes unpacked", archive.name, "Unpack it and read the folder.")
    files = [
        File(
            prefix + PurePosixPath(member.filename.replace("\\", "/")).as_posix(),
            member.filename,
            member.file_size,
            archive,
        )
        for member in listed
    ]
    return sorted(files, key=lambda file: file.name)
