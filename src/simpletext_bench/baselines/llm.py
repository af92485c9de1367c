"""The `llm` baseline: simplification by a language model, optionally with a planning step."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.baselines.checkpoint import map_with_checkpoint
from simpletext_bench.baselines.language_models import (
    MODEL_EXTRA,
    MODEL_OPTIONS,
    create_language_model,
    select_checkpoint_options,
)
from simpletext_bench.baselines.prompts import LanguageModel, Prompt, estimate_response_tokens
from simpletext_bench.baselines.responses import drop_last_line, drop_last_word, parse_simplification
from simpletext_bench.baselines.rewrite_prompts import PROMPT_OPTIONS, RewritePromptBuilder, RewriteRequest
from simpletext_bench.baselines.simplification_runs import SourceText, build_document_run, build_passage_run
from simpletext_bench.formats.records import Row
from simpletext_bench.options import Option
from simpletext_bench.tasks.simplification.documents import TextLevel

_EDIT_CONDITIONS = {
    "rephrase": "it matters, but is hard to read",
    "split": "it says several things",
    "keep": "it is plain already",
    "delete": "it holds only details that a lay reader does not need",
}
_EDIT_SELECTION_TEMPLATE = (
    "Sentence: {text}\n\nWhat should a plain-language summary do with this sentence?\n"
    + "".join(f"- {edit}, if {condition}\n" for edit, condition in _EDIT_CONDITIONS.items())
    + "Answer with one word."
)
_PLANS_BY_EDIT = {"rephrase": "", "split": "Split it into short sentences."}  # The other edits need no second prompt.
_OUTLINE_TEMPLATE = "Abstract: {text}\n\nList the few points that a plain-language summary of this abstract must make."

_PASSAGE_OPTIONS = (
    *MODEL_OPTIONS,
    *PROMPT_OPTIONS,
    Option("batch_size", 8, "The number of prompts per batch.", minimum=1),
)
_DOCUMENT_OPTIONS = (
    *_PASSAGE_OPTIONS,
    Option("level", "sentence", "For documents, the unit of text in one prompt.", ("sentence", "document")),
    Option("plan", False, "For documents, first prompt for a sentence's edit operation, or a document's outline."),
)


def predict_documents(job: BaselineJob) -> list[Row]:
    level = TextLevel[job.options["level"].upper()]
    return build_document_run(job.target, level, partial(simplify_texts, job, level))


def predict_passages(job: BaselineJob) -> list[Row]:
    return build_passage_run(job.target, partial(simplify_texts, job, TextLevel.DOCUMENT))


def simplify_texts(job: BaselineJob, level: TextLevel, sources: list[SourceText]) -> list[str | None]:
    """Simplify each of `sources`, with a checkpoint. The result is None where the response is unusable."""
    options, builder = job.options, RewritePromptBuilder(job, level)
    language_model = create_language_model(job, is_verbatim=builder.template is not None)
    simplify_batch = partial(simplify_with_plan, level) if options.get("plan") else simplify_directly
    # The checkpoint depends on the files' content, not on their paths. The requests hold the glossary and examples.
    contents = {"prompt": builder.template and builder.template.text, "prompt_file": None, "glossary": None}
    settings = [job.target.language.code, select_checkpoint_options(options) | contents]
    requests = list(map(builder.build_request, sources))
    return map_with_checkpoint(
        "llm", partial(simplify_batch, language_model, builder), requests, options["batch_size"], settings
    )


def simplify_directly(
    language_model: LanguageModel, builder: RewritePromptBuilder, requests: Sequence[RewriteRequest]
) -> list[str | None]:
    """Simplify the text of each of `requests` with one prompt."""
    return _rewrite_texts(language_model, builder, [(request, "") for request in requests])


def simplify_with_plan(
    level: TextLevel, language_model: LanguageModel, builder: RewritePromptBuilder, requests: Sequence[RewriteRequest]
) -> list[str | None]:
    """Prompt for a plan of each of `requests` and apply it: an outline of a document, or an edit of a sentence."""
    texts = [request["source"] for request in requests]
    if level is TextLevel.DOCUMENT:
        outlines = language_model([Prompt(_OUTLINE_TEMPLATE.format(text=text), 200, drop_last_line) for text in texts])
        plans = [outline and f"Follow this plan:\n{outline}" for outline in outlines]
        return _rewrite_texts(language_model, builder, list(zip(requests, plans, strict=True)))
    responses = language_model(
        [Prompt(_EDIT_SELECTION_TEMPLATE.format(text=text), 8, drop_last_word) for text in texts]
    )
    requests_and_edits = list(zip(requests, map(_parse_edit, responses), strict=True))
    requests_and_plans = [
        (request, _PLANS_BY_EDIT[edit]) for request, edit in requests_and_edits if edit in _PLANS_BY_EDIT
    ]
    rewritten_texts = iter(_rewrite_texts(language_model, builder, requests_and_plans))
    predictions: list[str | None] = []
    for request, edit in requests_and_edits:
        if edit in _PLANS_BY_EDIT:
            predictions.append(next(rewritten_texts))
        else:
            predictions.append(request["source"] if edit == "keep" else "")
    return predictions


def _parse_edit(response: str) -> str:
    """Return the edit that `response` starts with, or "rephrase". Later words may only echo the prompt."""
    first_word = re.match(r"\W*(\w+)", response.lower())
    return first_word[1] if first_word and first_word[1] in _EDIT_CONDITIONS else "rephrase"


def _rewrite_texts(
    language_model: LanguageModel,
    builder: RewritePromptBuilder,
    requests_and_plans: Sequence[tuple[RewriteRequest, str]],
) -> list[str | None]:
    prompts = [
        Prompt(builder.format_prompt(request, plan), estimate_response_tokens(request["source"]))
        for request, plan in requests_and_plans
    ]
    responses = (response.strip().removeprefix(builder.response_label) for response in language_model(prompts))
    return [parse_simplification(response) or None for response in responses]


LLM_BASELINE = Baseline(
    "llm",
    ["simplification"],
    "A language model, local or behind an endpoint",
    predict_documents,
    options=_DOCUMENT_OPTIONS,
    training="optional",
    extra=MODEL_EXTRA,
)
PASSAGE_LLM_BASELINE = replace(
    LLM_BASELINE, tasks=["passage-simplification"], predict=predict_passages, options=_PASSAGE_OPTIONS
)
