"""Keeps a search in an SQLite file through Optuna's storage, so that it can go on after its process is killed."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import optuna

from echomote.errors import InputError
from echomote.estimators.resources import RESOURCES
from echomote.files import write_atomically
from echomote.search.trials import Trials
from echomote.version import __version__

NAME = "echomote"
SAME_ANSWERS = {"n_jobs", *RESOURCES}


@contextmanager
def opened_study(file: Any, trials: Trials, settings: Mapping[str, Any]) -> Iterator[optuna.Study]:
    """`settings` are those of the search that decide what a trial's score means."""
    if file is None:
        yield optuna.create_study(direction="maximize")
        return
    if not isinstance(file, str | os.PathLike) or "://" in str(file):
        raise InputError(f"the study must be a file's name, such as search.db, not {file!r}.")
    path, identity = Path(file).expanduser(), _identity(trials, settings)
    if path.is_dir():
        raise InputError(f"the study {path} is a folder. Give a file's name, such as {path / 'search.db'}.")
    with ExitStack() as stack:

        def connect() -> sqlite3.Connection:
            """Optuna asks again after a Ctrl-C that met it in a statement."""
            return stack.enter_context(closing(sqlite3.connect(path, timeout=30)))

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_claimed(path))
            if not path.is_file() or path.stat().st_size == 0:
                write_atomically({path: _empty_study(identity)})
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot write the study {path}: {error}. Choose another place.") from error
        try:
            # Asked first, as Optuna would add its tables to any database.
            connect().execute("SELECT study_name FROM studies")
            study = optuna.load_study(study_name=NAME, storage=_storage(connect))
            stored = study.user_attrs["identity"]
        except (sqlite3.Error, KeyError, RuntimeError) as error:
            raise InputError(
                f"{path} is not a study of echomote's, or is damaged. Name another file."
            ) from error
        _require_same(path, stored, identity)
        try:
            yield study
        except optuna.exceptions.StorageInternalError as error:
            raise InputError(
                f"cannot write the study {path}: {error.__cause__}. Its finished trials are kept."
            ) from error


def _storage(connect: Callable[[], sqlite3.Connection]) -> optuna.storages.RDBStorage:
    return optuna.storages.RDBStorage("sqlite://", engine_kwargs={"creator": connect})


def _empty_study(identity: dict[str, Any]) -> bytes:
    """Made in memory, so that a file is never left with half its tables."""
    with closing(sqlite3.connect(":memory:")) as connection:
        study = optuna.create_study(
            study_name=NAME, storage=_storage(lambda: connection), direction="maximize"
        )
        study.set_user_attr("identity", identity)
        return connection.serialize()


@contextmanager
def _claimed(path: Path) -> Iterator[None]:
    """SQLite's lock ends with its process. It is on a second file, so the study can be watched meanwhile."""
    lock = path.with_name(f".{path.name}.lock")
    with closing(sqlite3.connect(lock, timeout=0)) as connection:
        try:
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"another search is using the study {path}. Wait for it, or name another file."
            ) from error
        try:
            yield
        finally:
            connection.close()
            lock.unlink(missing_ok=True)


def _identity(trials: Trials, settings: Mapping[str, Any]) -> dict[str, Any]:
    problem = trials.problem
    parameters = {k: v for k, v in problem.estimator.get_params().items() if k not in SAME_ANSWERS}
    named = {"echomote's version": __version__, "the estimator": type(problem.estimator).__name__}
    named |= parameters | dict(settings)
    data = {
        name: value for name, value in vars(problem).items() if name not in ("estimator", "budget", "default")
    }
    return {
        "settings": {name: _as_text(value) for name, value in named.items()},
        "data": joblib.hash(data, "sha1", coerce_mmap=True),
        "space": repr(trials.space),
    }


def _as_text(value: Any) -> str:
    with np.printoptions(legacy="1.25"):  # np.int64(3) and 3 are the same setting
        return repr(value)


def _require_same(path: Path, stored: dict[str, Any], identity: dict[str, Any]) -> None:
    changes = [
        f"{name} was {stored['settings'].get(name, 'None')} and is now {now}"
        for name, now in identity["settings"].items()
        if stored["settings"].get(name, "None") != now
    ]
    if changes:
        reason = f"other settings: {'; '.join(changes[:5])}"
    elif stored["data"] != identity["data"]:
        reason = "other data: the recordings, their targets or their groups differ"
    elif stored["space"] != identity["space"]:
        reason = "another space of settings"
    else:
        return
    raise InputError(
        f"the study {path} was made with {reason}. Name another file, or delete it to start again."
    )
