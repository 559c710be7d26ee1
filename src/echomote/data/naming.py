"""What the paths of a folder's files say: the label, the subject, and the official part."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from echomote.data.pieces import Job, clean_label
from echomote.data.sources import File

_PART_FOLDER = re.compile(r"(train|test|val)(?:ing|id|idation)?(?:[-_ ]?(?:set|data))?", re.IGNORECASE)
_PART_IN_NAME = re.compile(
    r"[-_. ]?(train|test)(?:ing)?[-_ ]?\d*$|^(train|test)(?:ing)?[-_. ]", re.IGNORECASE
)
_SUBJECT_FOLDER = re.compile(
    r"(?:subject|subj|sub|user|participant|person|volunteer|patient|s|p)[-_ ]?\d+", re.I
)
_OCCASION_FOLDER = re.compile(r"(?:session|day|batch|trial|take)[-_ ]?\d+|\d{4}-\d\d-\d\d.*", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"[-_ #]*\(?\d+\)?$")
_SERIALS = re.compile(
    r"^\d[\d_ -]*[-_ ](?=\D)|(?:[-_ ](?=[a-f]*\d)[\da-f]{6,}|[-_ ]+copy|[-_ #()\d]|(?<=\d)t(?=\d))++$",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Origin:
    folders: list[str]
    stem: str
    part: str | None = None
    subject: str | None = None
    label: str | None = None


def origins(files: list[File], job: Job) -> list[Origin]:
    """Each file's part and subject, with the folders and the stem that remain to give its label."""
    found = [Origin(file.folders, file.stem) for file in files]
    if not _take_part(found, _part_folder) and not _take_part(found, _part_in_name):
        return _take_subjects(found, job)
    job.notes.layout("with an official training and test part")
    return _take_subjects(found, job)


def _part_folder(origin: Origin) -> Origin | None:
    for at, folder in enumerate(origin.folders):
        if found := _PART_FOLDER.fullmatch(folder):
            part = "test" if found[1].lower() == "test" else "train"
            return Origin(origin.folders[:at] + origin.folders[at + 1 :], origin.stem, part)
    return None


def _part_in_name(origin: Origin) -> Origin | None:
    found = _PART_IN_NAME.search(origin.stem)
    if found is None:
        return None
    return Origin(origin.folders, _PART_IN_NAME.sub("", origin.stem, count=1), (found[1] or found[2]).lower())


def _take_part(found: list[Origin], rule: Callable[[Origin], Origin | None]) -> bool:
    """Only where both parts are there, as "train" alone may well be a class."""
    parted = [rule(origin) for origin in found]
    if {origin.part for origin in parted if origin} != {"train", "test"} or (
        None in parted and rule is _part_in_name
    ):
        return False
    found[:] = [new or old for new, old in zip(parted, found, strict=True)]
    return True


def _take_subjects(found: list[Origin], job: Job) -> list[Origin]:
    if job.options.labels_from == "folder" or not all(origin.folders for origin in found):
        return found
    for depth in reversed(range(min(len(origin.folders) for origin in found))):
        names = {origin.folders[depth] for origin in found}
        are_subjects = all(map(_SUBJECT_FOLDER.fullmatch, names))
        if len(names) < 2 or not (are_subjects or all(map(_OCCASION_FOLDER.fullmatch, names))):
            continue
        others = {
            (*origin.folders[:depth], *origin.folders[depth + 1 :], _bare(origin.stem)) for origin in found
        }
        if len(others) < 2:  # nothing else could give the label
            continue
        for origin in found:
            folder = origin.folders.pop(depth)
            if are_subjects and job.options.group_column != "none":
                origin.subject = folder
                job.notes.guess("subjects", "the folders' names", "--group-column none")
    return found


def _bare(name: str) -> str:
    return name.split(".")[0] if "." in name else _SERIALS.sub("", name)


def _without_serials(names: list[str], whole_may_be_class: bool) -> list[str]:
    """Names less their ids and numbers, keeping as much as it takes to have two classes."""
    readings = [[_bare(name) for name in names], [_LAST_NUMBER.sub("", name.split(".")[0]) for name in names]]
    readings += [names] * whole_may_be_class
    return next((labels for labels in readings if len(set(labels)) > 1 and all(labels)), readings[0])


def give_labels(found: list[Origin], several_a_file: bool, job: Job) -> None:
    """By folder where folders differ, else by file name."""
    source = job.options.labels_from
    if source in ("none", "column") or (source is None and job.alone):
        return
    depth = max(len(origin.folders) for origin in found)
    levels = [
        [origin.folders[at] if at < len(origin.folders) else "" for origin in found] for at in range(depth)
    ]
    varied = [level for level in levels if len(set(level) - {""}) > 1]
    stems = [origin.stem for origin in found]
    by_name = stems if source == "stem" else _without_serials(stems, several_a_file)
    one_class_folder = bool(levels) and len(set(by_name)) < 2 and not any("." in stem for stem in stems)
    if source == "folder" or (source is None and (varied or one_class_folder)):
        # A folder that holds one file is a recording, and the class is the folder above it, or its name.
        classes = [level for level in varied if len(set(level)) < len(level)] or varied or levels
        labels, how = classes[-1] if classes else [job.source_name] * len(found), "folder"
        if source is None and not several_a_file and len(set(labels)) == len(labels) > 1:
            labels = _without_serials(labels, True)
    else:
        labels, how = by_name, "file's name"
    if not any(labels) or (source is None and len(set(labels)) == 1 and found[0].part and how != "folder"):
        return
    if source is None:
        shortened = how != "folder" and labels != stems
        job.notes.guess("labels from", f"each {how}{', less its number or id' * shortened}", "--labels-from")
    job.notes.layout(f"labelled by {'folder' if how == 'folder' else 'file name'}")
    for origin, label in zip(found, labels, strict=True):
        origin.label = clean_label(label)
