"""The check that a rendered page shows no results of a subtask outside its competition.

Results are attributed by their marker. Those without one, from an earlier release, `compare --data` or an edited copy,
are attributed by their heading, signature and levels.
"""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.comparison.output_signatures import GENERATED_MARKER
from simpletext_bench.comparison.subtask_marker import format_subtask_marker, read_subtask_markers
from simpletext_bench.errors import InputError, format_examples

_SIGNATURE = re.compile(r"^\W*Signature: task:(?P<task>\S+) \|.*?references:(?P<references>\w+).*$", re.MULTILINE)
_TABLE_HEADER = re.compile(r"^\| Rank \| Run \|.*\n\| ---: \| :--- \|", re.MULTILINE)
_HEADING = re.compile(r"^#+ +(.*?)\s*$", re.MULTILINE)
_LISTING_HINT = (
    "List a results page under its own subtask's `pages`, or for all subtasks as `file: \"results/{subtask}/"
    'results.md"`, which `simpletext results -o results` writes.'
)


def check_results_page(path: Path, page: str, own_names: Sequence[str], lab_subtasks: Sequence[Subtask]) -> None:
    """Raise InputError unless all results in `page`, rendered from `path`, belong to the subtasks `own_names`."""
    subject = f"{path}: the competition of {format_examples(own_names)} would show"
    is_whole_lab = all(subtask.name in own_names for subtask in lab_subtasks)
    for section in _split_sections(page):
        names = read_subtask_markers(section)
        if other_names := [name for name in names if name not in own_names]:
            raise InputError(f"{subject} the results of {format_examples(other_names)}. {_LISTING_HINT}")
        if is_whole_lab or not (names or _has_results(section)):
            continue
        candidates = [subtask.name for subtask in _find_candidates(section, lab_subtasks, is_marked=bool(names))]
        other_names = [name for name in candidates if name not in own_names]
        if len(other_names) == len(candidates):
            raise InputError(f"{subject} the results of {' or '.join(other_names) or 'another task'}. {_LISTING_HINT}")
        if other_names and not names:
            raise InputError(
                f"{subject} results that name no subtask, and may be those of {format_examples(other_names)}. Write "
                f"them with `simpletext compare --subtask NAME`, or put the line {format_subtask_marker('NAME')} "
                f"above their heading. {_LISTING_HINT}"
            )


def _split_sections(page: str) -> Iterator[str]:
    """Split `page` into the outputs of single comparisons, each of which has one signature at most."""
    text = html.unescape(page).replace("\r\n", "\n")
    for part in re.split(f"(?=(?:{re.escape(GENERATED_MARKER)}))", text):
        offsets = [match.end() for match in _SIGNATURE.finditer(part)][:-1]
        yield from (part[start:end] for start, end in zip([0, *offsets], [*offsets, len(part)], strict=True))


def _has_results(section: str) -> bool:
    return GENERATED_MARKER in section or any(pattern.search(section) for pattern in (_SIGNATURE, _TABLE_HEADER))


def _find_candidates(section: str, lab_subtasks: Sequence[Subtask], is_marked: bool) -> list[Subtask]:
    """Return the subtasks whose results `section` may show. Only its task can contradict a marker."""
    signature, headings = _SIGNATURE.search(section), _HEADING.findall(section)
    candidates = [subtask for subtask in lab_subtasks if not signature or subtask.task.name == signature["task"]]
    if is_marked:
        return candidates

    def is_named(subtask: Subtask) -> bool:
        task_title = subtask.task.metadata.title
        names = {f"{task_title}: {subtask.name}", subtask.settings.title} - {task_title}
        return any(heading == name or heading.startswith(f"{name}, ") for heading in headings for name in names)

    def has_task_heading(subtask: Subtask) -> bool:
        return any(heading.partition(": ")[0] == subtask.task.metadata.title for heading in headings)

    def has_references(subtask: Subtask) -> bool:
        fingerprints = (split.references.fingerprint for split in subtask.splits.values() if split.has_references)
        return signature is not None and signature["references"] in fingerprints

    levels = {
        level
        for subtask in candidates
        if (level := subtask.settings.level) and (f"| {level} |" in section or f"{level}-level runs" in section)
    }
    predicates: list[Callable[[Subtask], bool]] = [
        is_named,
        has_task_heading,
        has_references,
        lambda subtask: subtask.settings.level in (None, *levels) or not levels,
    ]
    for predicate in predicates:  # An edit or a corrected reference can make a predicate false for all.
        if len(candidates) > 1:
            candidates = list(filter(predicate, candidates)) or candidates
    return candidates
