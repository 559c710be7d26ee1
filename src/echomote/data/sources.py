"""Finds the files of a source (a file, a folder or a .zip) and opens them, through .gz too."""

import codecs
import gzip
import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from echomote.data.limits import MAX_FILE_BYTES, MAX_FILES, refuse_beyond
from echomote.errors import InputError

_CHUNK = 2**24


@dataclass(frozen=True, slots=True)
class File:
    name: str  # relative to the source, with forward slashes
    path: str
    size: int
    archive: zipfile.ZipFile | None = None

    @property
    def folders(self) -> list[str]:
        return self.name.split("/")[:-1]

    @property
    def suffix(self) -> str:
        return self._stem_and_suffix()[1].lower()

    @property
    def stem(self) -> str:
        return self._stem_and_suffix()[0]

    def _stem_and_suffix(self) -> tuple[str, str]:
        base = self.name.rpartition("/")[2]
        base = base[:-3] if base.lower().endswith(".gz") else base
        stem, _, suffix = base.rpartition(".")
        return (stem, f".{suffix}") if stem else (base, "")

    def read(self) -> bytes:
        self._check(self.size)
        try:
            with self.archive.open(self.path) if self.archive else open(self.path, "rb") as stream:  # noqa: PTH123
                if not self.name.lower().endswith(".gz"):
                    return stream.read()
                chunks = []
                with gzip.open(stream) as unpacked:
                    while chunk := unpacked.read(_CHUNK):
                        chunks.append(chunk)
                        self._check((len(chunks) - 1) * _CHUNK + len(chunk))
                return b"".join(chunks)
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {self.name}: {cause}. Check that the file is whole.") from error

    def utf8(self, encoding: str | None) -> bytes:
        """The file's text as UTF-8, with no byte-order mark and with line feeds alone."""
        content = self.read()
        if encoding or not content.isascii():
            try:
                content = content.decode(encoding or "utf-8").encode()
            except (UnicodeError, LookupError) as error:
                raise InputError(
                    f"{self.name} is not {encoding or 'UTF-8'} text ({error}). "
                    "Save it as UTF-8, or pass --encoding, such as cp1252 or utf-16."
                ) from error
        content = content.removeprefix(codecs.BOM_UTF8)
        if b"\r" in content:
            content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return content

    def _check(self, size: int) -> None:
        refuse_beyond(MAX_FILE_BYTES, size, "bytes", self.name, "Split it into a folder of smaller files.")


def list_files(path: Path) -> list[File]:
    """Every file of a source, in the same order on every system."""
    try:
        if path.is_dir():
            files = _walk(path)
        elif path.suffix.lower() == ".zip":
            files = _members(path)
        else:
            return [File(path.name, str(path), path.stat().st_size)]
    except (OSError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}. Give a file or a folder of recordings.") from error
    return sorted(files, key=lambda file: file.name)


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


def _members(path: Path) -> list[File]:
    archive = zipfile.ZipFile(path)
    members = [member for member in archive.infolist() if not member.is_dir()]
    refuse_beyond(MAX_FILES, len(members), "files", str(path), "Read a part of the archive.")
    total = sum(member.file_size for member in members)
    refuse_beyond(MAX_FILE_BYTES, total, "bytes unpacked", str(path), "Unpack it and read the folder.")
    return [
        File(
            PurePosixPath(member.filename.replace("\\", "/")).as_posix(),
            member.filename,
            member.file_size,
            archive,
        )
        for member in members
    ]
