"""Builds the prompts of the `llm` baseline from its options: a template, source fields, examples and a glossary."""

from pathlib import Path
from typing import TypedDict

from simpletext_bench.baselines.base import BaselineJob
from simpletext_bench.baselines.few_shot import ExampleSampler, FieldValues
from simpletext_bench.baselines.glossary import read_glossary
from simpletext_bench.baselines.prompt_templates import PromptTemplate
from simpletext_bench.baselines.simplification_runs import SourceText
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.formats.text import read_text, split_lines
from simpletext_bench.options import Option
from simpletext_bench.tasks.explanation import DefinitionsTask
from simpletext_bench.tasks.simplification.documents import TextLevel
from simpletext_bench.tasks.simplification.predictions import join_normalized
from simpletext_bench.text.terms import TermFinder, normalize_term

_REWRITE_INSTRUCTION = (
    "Rewrite this {noun} from a scientific abstract in plain language, for a reader who is no expert. "
    "Use everyday words, leave out the statistics, and add no facts."
)
_DEFAULT_EXAMPLE_TEMPLATE = "Original: {source}\nPlain version: {reference}"
_DEFAULT_SHOT_COUNT = 3
_PROMPT_PLACEHOLDERS = ("source", "examples", "glossary", "plan")
_EXAMPLE_PLACEHOLDERS = ("source", "reference")

PROMPT_OPTIONS = (
    Option("prompt", None, "Your own prompt, with {source} and optionally {examples}, {glossary} or source fields."),
    Option("prompt_file", None, "A text file with such a prompt."),
    Option(
        "shots",
        None,
        f"The number of examples from `train=` in each prompt. By default {_DEFAULT_SHOT_COUNT}, or 0 without it.",
        explicit_type=int,
        minimum=0,
    ),
    Option("example_template", None, "The text of one example, with {source}, {reference} and any source fields."),
    Option("seed", 0, "The random seed that selects the examples."),
    Option(
        "glossary",
        None,
        "A JSON, CSV or TSV file with the fields term and definition, to quote in the prompts.",
        explicit_type=object,
    ),
)


class RewriteRequest(TypedDict):
    """Everything that one text's prompt depends on, besides the template and the plan. It is a checkpoint's key."""

    source: str
    examples: str
    glossary: str
    fields: dict[str, str]


class RewritePromptBuilder:
    """Builds the prompt for each text of `job.target`, whose unit is `level`.

    Attributes:
        template: The user's prompt, or None for the built-in one.
        response_label: The text before the reference in an example, which a model may repeat, or "".

    Raises:
        InputError: If a template is invalid, or does not fit the other options or the collections.
    """

    def __init__(self, job: BaselineJob, level: TextLevel) -> None:
        options, self._level = job.options, level
        shot_count = _get_shot_count(job)
        self.template = _read_template(job, shot_count)
        self._example_template = _read_example_template(job, shot_count)
        self.response_label = self._example_template.get_label_before("reference") if shot_count else ""
        field_names = _list_fields(self._example_template, _EXAMPLE_PLACEHOLDERS, job.target)
        field_names += _list_fields(self.template, _PROMPT_PLACEHOLDERS, job.target) if self.template else []
        self._field_names = list(dict.fromkeys(field_names))
        self._field_values = self._read_field_values(job.target)
        if missing_ids := [item_id for item_id in job.target.source_texts if item_id not in self._field_values]:
            raise InputError(
                f"The prompt requires a value of {', '.join(self._field_names)} for each source, but it is missing "
                f"for {format_examples(missing_ids, formatter=format_value)}."
            )
        self._sampler = None
        if job.train and shot_count:
            training_values = self._read_field_values(job.train)
            self._sampler = ExampleSampler(job.target, job.train, level, training_values, shot_count, options["seed"])
        rows = [] if options["glossary"] is None else read_glossary(job, DefinitionsTask().get_row_schema("reference"))
        self._glossary_lines = {  # a term's first definition is used
            normalize_term(row["term"]): join_normalized([f"- {row['term']}:", row["definition"]])
            for row in reversed(rows)
        }
        self._term_finder = TermFinder(self._glossary_lines)

    def build_request(self, source: SourceText) -> RewriteRequest:
        field_values = self._field_values[source.item_id]
        examples = self._sampler.sample_examples(source.item_id, source.text, field_values) if self._sampler else []
        example_texts = [
            self._example_template.render(self._name_values(values) | {"source": text, "reference": reference})
            for text, reference, values in examples
        ]
        return RewriteRequest(
            source=source.text,
            examples="\n\n".join(example_texts),
            glossary="\n".join(self._glossary_lines[term] for term in self._term_finder.find_terms(source.text)),
            fields=self._name_values(field_values),
        )

    def format_prompt(self, request: RewriteRequest, plan: str) -> str:
        source, examples, glossary = request["source"], request["examples"], request["glossary"]
        if self.template:
            values = {"source": source, "examples": examples, "glossary": glossary, "plan": plan}
            return self.template.render(request["fields"] | values)
        noun = "sentence" if self._level is TextLevel.SENTENCE else "text"
        paragraphs = [
            _REWRITE_INSTRUCTION.format(noun=noun),
            examples and f"Examples:\n\n{examples}",
            glossary and f"Explain or replace these terms:\n{glossary}",
            plan,
            f"{noun.title()}: {source}",
            f"Write only the new {noun}.",
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _name_values(self, field_values: FieldValues) -> dict[str, str]:
        return dict(zip(self._field_names, field_values, strict=True))

    def _read_field_values(self, collection: Collection) -> dict[str, FieldValues]:
        """Return the values of the templates' source fields, for each item of `collection` that has all of them."""
        columns = [
            collection.get_field_values(name) if collection.is_source_field(name) else {} for name in self._field_names
        ]
        return {
            item_id: tuple(str(column[item_id]) for column in columns)
            for item_id in collection.source_texts
            if all(item_id in column for column in columns)
        }


def _get_shot_count(job: BaselineJob) -> int:
    shot_count: int | None = job.options["shots"]
    if shot_count is None:
        return _DEFAULT_SHOT_COUNT if job.train else 0
    if shot_count and job.train is None:
        raise InputError(f"`shots=` is {shot_count}, which requires a training collection. Pass one with `train=`.")
    return shot_count


def _read_template(job: BaselineJob, shot_count: int) -> PromptTemplate | None:
    """Return the user's prompt, if any. It must have a placeholder for everything that the options add to it."""
    options = job.options
    text, path = options["prompt"], options["prompt_file"]
    if text is not None and path is not None:
        raise InputError("Set either `prompt=` or `prompt_file=`, not both.")
    if text is not None:
        template = PromptTemplate(text, "`prompt=`")
        template.require_placeholder("source", "Add it where the text belongs, or pass a file with `prompt_file=`.")
    elif path is not None:
        template = PromptTemplate("\n".join(split_lines(read_text(Path(path)))).rstrip(), Path(path).name)
        template.require_placeholder("source", "Add it where the text belongs.")
    else:
        return None
    for name, option, is_set in [
        ("examples", "train", shot_count > 0),
        ("glossary", "glossary", options["glossary"] is not None),
        ("plan", "plan", options.get("plan")),
    ]:
        if is_set:
            template.require_placeholder(name, f"Add it, or omit `{option}=`.")
    return template


def _read_example_template(job: BaselineJob, shot_count: int) -> PromptTemplate:
    text = job.options["example_template"]
    if text is not None and job.train is None:
        raise InputError("`example_template=` requires a training collection. Pass one with `train=`.")
    template = PromptTemplate(
        text if text is not None and shot_count else _DEFAULT_EXAMPLE_TEMPLATE, "`example_template=`"
    )
    for name in _EXAMPLE_PLACEHOLDERS:
        template.require_placeholder(name, "An example needs {source} and {reference}.")
    return template


def _list_fields(template: PromptTemplate, builtin_names: tuple[str, ...], target: Collection) -> list[str]:
    """Return the placeholders of `template` other than `builtin_names`. Each must be a source field of `target`."""
    names = [name for name in template.placeholders if name not in builtin_names]
    if unknown_name := next((name for name in names if not target.is_source_field(name)), None):
        choices = [*builtin_names, *filter(target.is_source_field, target.records["source"].columns)]
        raise InputError(
            f"{template.location}: the placeholder {{{unknown_name}}} is not one of {', '.join(choices)}. To add a "
            f'column of your sources, load or import them with `keep="sources.{unknown_name}"`. '
            f"For literal braces, write {{{{{unknown_name}}}}}."
        )
    return names
