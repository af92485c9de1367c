"""Rendering of the organiser's Jinja templates: the competition's pages and the files of the starting kit."""

import html
import inspect
import json
import re
import traceback
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined, TemplateSyntaxError

from simpletext_bench.codabench.bundle.competition import Competition
from simpletext_bench.codabench.bundle.package import get_wheel_name
from simpletext_bench.codabench.bundle.results_page_checks import check_results_page
from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.bundle.template_context import TemplateContext
from simpletext_bench.errors import InputError, SimpleTextError
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.text import MAX_BYTES, read_text
from simpletext_bench.reports.tables import escape_markdown

_BRACE_PLACEHOLDER = "\ufdd0"  # a noncharacter, which Unicode reserves for internal use
_BIBTEX_ENTRY_START = re.compile(r"(?<!\w)@[A-Za-z]+\s*(?:\{(?![{%])|\((?=[^\s,()]+,\s*\w+\s*=))")
_BLANK_LINE = re.compile(r"\n\s*\n|\Z")
# A BibTeX entry may contain template variables, or escape its braces with Jinja syntax.
_JINJA_OR_BRACE = re.compile(
    r"""(?P<jinja>
            \{\{ \s* (?:competition|settings|task) \.\w .*? \}\}
          | \{\{ \s* ['"][{}] .*? ['"] \s* \}\}
          | \{%-? \s* (?: (?:if|elif|for) \s [^%\n]+ | raw | endraw | else | endif | endfor ) \s* -?%\}
        ) | \{""",
    re.VERBOSE,
)


def render_page(path: Path, competition: Competition, subtask_names: Sequence[str] = ()) -> bytes:
    """Render the template at `path` for the subtasks `subtask_names`, by default all those of `competition`.

    Raises:
        InputError: If the template is invalid, or the page shows held sources or another competition's results.
    """
    own_names = [subtask.name for subtask in competition.subtasks]
    subtasks = [subtask for subtask in competition.subtasks if subtask.name in (subtask_names or own_names)]
    return _render_checked_page(path, competition, subtasks, subtasks[0])


def render_kit_file(path: Path, competition: Competition, subtask: Subtask) -> bytes:
    """Render the template at `path` with `subtask` as its variable `task`, and all subtasks as `tasks`."""
    return _render_checked_page(path, competition, competition.subtasks, subtask)


def _render_checked_page(path: Path, competition: Competition, subtasks: Sequence[Subtask], subtask: Subtask) -> bytes:
    page = _render_template(path, competition, subtasks, subtask)
    own_names = [member.name for member in competition.subtasks]
    check_results_page(path, page.decode(), own_names, competition.lab_subtasks)
    competition.held_texts.check_file(str(path), html.unescape(page.decode()).encode())
    return page


def _render_template(path: Path, competition: Competition, subtasks: Sequence[Subtask], subtask: Subtask) -> bytes:
    environment = Environment(
        undefined=StrictUndefined,
        comment_start_string="{##",  # "{#" is an anchor in Markdown
        finalize=_reject_uncalled_method,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": escape_markdown, "json_block": _format_json_block}
    template = escape_bibtex_braces(read_text(path))
    try:
        page = environment.from_string(template).render(
            competition=competition,
            settings=competition.settings,
            tasks=[TemplateContext(competition, member) for member in subtasks],
            task=TemplateContext(competition, subtask),
            wheel=get_wheel_name(competition.plugins),
            max_megabytes=MAX_BYTES // 2**20,
        )
        return page.replace(_BRACE_PLACEHOLDER, "{").encode()
    except SimpleTextError:
        raise
    except Exception as error:  # a template runs Python, so it can raise any exception
        cause = f"unknown key {error}" if isinstance(error, KeyError) else str(error).removesuffix(".")
        raise InputError(
            f"{path}, line {_get_template_line(error)}: invalid Jinja template: {cause}. "
            "To show literal braces, put them between {% raw %} and {% endraw %}."
        ) from None


def escape_bibtex_braces(template: str) -> str:
    """Replace the opening braces in the BibTeX entries of `template` with a placeholder, so that Jinja ignores them.

    Offsets and line numbers do not change, so Jinja's error messages stay correct.
    """
    for entry_start in _BIBTEX_ENTRY_START.finditer(template):
        start, end = entry_start.start(), _find_entry_end(template, entry_start.end())
        entry = _JINJA_OR_BRACE.sub(lambda match: match["jinja"] or _BRACE_PLACEHOLDER, template[start:end])
        template = template[:start] + entry + template[end:]
    return template


def _find_entry_end(template: str, body_offset: int) -> int:
    """Return the offset after the BibTeX entry's closing brace, or the end of its paragraph if it has none."""
    depth = 1
    if template[body_offset - 1] == "{":
        for brace in re.finditer(r"(?<!\\)[{}]", template[body_offset:]):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return body_offset + brace.end()
    return next(_BLANK_LINE.finditer(template, body_offset)).start()


def _get_template_line(error: Exception) -> int | None:
    if isinstance(error, TemplateSyntaxError):
        return error.lineno
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
    return lines[-1] if lines else 1


def _reject_uncalled_method(value: object) -> object:
    """Raise TypeError for an expression such as `{{ task.files }}`, which would print the method's repr."""
    if inspect.isroutine(value):
        raise TypeError(f"{value.__name__} is a function, so it must be followed by ()")
    return value


def _format_json_block(rows: list[Row]) -> str:
    text = json.dumps(rows, indent=1, ensure_ascii=False)
    # Codabench ends a code block at any three backticks, and expands "$&" within one.
    return "```json\n" + text.replace("`", "\\u0060").replace("$", "\\u0024") + "\n```"
