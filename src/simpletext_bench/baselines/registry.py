"""The registry of baselines, keyed "task/name". A task's baselines are listed in the order of registration.

A built-in baseline has a line in one of the two tables. A plugin calls `register_baseline`.
"""

from collections.abc import Iterable

from simpletext_bench.baselines.base import Baseline
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.plugin_loading import load_entry_points
from simpletext_bench.registry import PLUGIN_HINT, Registry
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.registry import TASKS

_TRIVIAL_IMPORT_PATHS = {
    "simplification/copy": "simpletext_bench.baselines.trivial.simplification:COPY_DOCUMENTS_BASELINE",
    "simplification/first-half": "simpletext_bench.baselines.trivial.simplification:FIRST_HALF_BASELINE",
    "simplification/fixed-text": "simpletext_bench.baselines.trivial.simplification:FIXED_TEXT_BASELINE",
    "simplification/constant": "simpletext_bench.baselines.trivial.simplification:CONSTANT_BASELINE",
    "passage-simplification/copy": "simpletext_bench.baselines.trivial.simplification:COPY_PASSAGES_BASELINE",
    "passage-simplification/first-half": "simpletext_bench.baselines.trivial.simplification:FIRST_HALF_BASELINE",
    "passage-simplification/fixed-text": "simpletext_bench.baselines.trivial.simplification:FIXED_TEXT_BASELINE",
    "passage-simplification/constant": "simpletext_bench.baselines.trivial.simplification:CONSTANT_BASELINE",
    "complexity-spotting/longest-words": "simpletext_bench.baselines.trivial.term_spotting:LONGEST_WORDS_BASELINE",
    "complexity-spotting/constant": "simpletext_bench.baselines.trivial.term_spotting:CONSTANT_BASELINE",
    "term-spotting/longest-words": "simpletext_bench.baselines.trivial.term_spotting:LONGEST_WORDS_BASELINE",
    "term-spotting/constant": "simpletext_bench.baselines.trivial.term_spotting:CONSTANT_BASELINE",
    "definitions/echo": "simpletext_bench.baselines.trivial.explanation:ECHO_BASELINE",
    "definitions/constant": "simpletext_bench.baselines.trivial.explanation:CONSTANT_BASELINE",
    "abbreviations/echo": "simpletext_bench.baselines.trivial.explanation:ECHO_BASELINE",
    "abbreviations/constant": "simpletext_bench.baselines.trivial.explanation:CONSTANT_BASELINE",
    "lexical-simplification/unchanged": "simpletext_bench.baselines.trivial.lexical:UNCHANGED_BASELINE",
    "lexical-simplification/constant": "simpletext_bench.baselines.trivial.lexical:CONSTANT_BASELINE",
    "spurious-sentences/all-spurious": "simpletext_bench.baselines.trivial.labels:ALL_SPURIOUS_BASELINE",
    "spurious-sentences/none-spurious": "simpletext_bench.baselines.trivial.labels:NONE_SPURIOUS_BASELINE",
    "spurious-sentences/constant": "simpletext_bench.baselines.trivial.labels:CONSTANT_SPURIOUS_BASELINE",
    "spurious-sentences/chance": "simpletext_bench.baselines.trivial.labels:CHANCE_SPURIOUS_BASELINE",
    "error-types/no-error": "simpletext_bench.baselines.trivial.labels:NO_ERROR_BASELINE",
    "error-types/constant": "simpletext_bench.baselines.trivial.labels:CONSTANT_ERRORS_BASELINE",
    "overgeneration/all-none": "simpletext_bench.baselines.trivial.labels:ALL_NONE_BASELINE",
    "overgeneration/last-sentence": "simpletext_bench.baselines.trivial.labels:LAST_SENTENCE_BASELINE",
    "overgeneration/constant": "simpletext_bench.baselines.trivial.labels:CONSTANT_OVERGENERATION_BASELINE",
    "overgeneration/chance": "simpletext_bench.baselines.trivial.labels:CHANCE_OVERGENERATION_BASELINE",
    "result-extraction/no-results": "simpletext_bench.baselines.trivial.result_extraction:NO_RESULTS_BASELINE",
    "result-extraction/constant": "simpletext_bench.baselines.trivial.result_extraction:CONSTANT_BASELINE",
    "classification/constant": "simpletext_bench.baselines.trivial.classification:CONSTANT_BASELINE",
    "classification/chance": "simpletext_bench.baselines.trivial.classification:CHANCE_BASELINE",
    "regression/word-count": "simpletext_bench.baselines.trivial.regression:WORD_COUNT_BASELINE",
    "regression/constant": "simpletext_bench.baselines.trivial.regression:CONSTANT_BASELINE",
    "lexical-complexity/token-length": "simpletext_bench.baselines.trivial.regression:TOKEN_LENGTH_BASELINE",
    "lexical-complexity/constant": "simpletext_bench.baselines.trivial.regression:CONSTANT_BASELINE",
    "retrieval/first-ids": "simpletext_bench.baselines.trivial.retrieval:FIRST_IDS_BASELINE",
    "retrieval/constant": "simpletext_bench.baselines.trivial.retrieval:CONSTANT_BASELINE",
}
# Listed separately, so that `list_trivial_baselines` can skip them without importing their modules.
_NONTRIVIAL_IMPORT_PATHS = {
    "simplification/llm": "simpletext_bench.baselines.llm:LLM_BASELINE",
    "simplification/nlpalma": "simpletext_bench.baselines.nlpalma:SIMPLIFICATION_BASELINE",
    "simplification/plan-and-edit": "simpletext_bench.baselines.plan_and_edit.planner:PLAN_AND_EDIT_BASELINE",
    "passage-simplification/llm": "simpletext_bench.baselines.llm:PASSAGE_LLM_BASELINE",
    "passage-simplification/nlpalma": "simpletext_bench.baselines.nlpalma:SIMPLIFICATION_BASELINE",
    "complexity-spotting/keybert": "simpletext_bench.baselines.keybert:KEYBERT_BASELINE",
    "complexity-spotting/yake": "simpletext_bench.baselines.keyword_extractors:YAKE_BASELINE",
    "complexity-spotting/textrank": "simpletext_bench.baselines.keyword_extractors:TEXTRANK_BASELINE",
    "complexity-spotting/nlpalma": "simpletext_bench.baselines.nlpalma:SPOTTING_BASELINE",
    "complexity-spotting/rare-idf": "simpletext_bench.baselines.rare_idf:RARE_IDF_BASELINE",
    "term-spotting/keybert": "simpletext_bench.baselines.keybert:KEYBERT_BASELINE",
    "term-spotting/yake": "simpletext_bench.baselines.keyword_extractors:YAKE_BASELINE",
    "term-spotting/textrank": "simpletext_bench.baselines.keyword_extractors:TEXTRANK_BASELINE",
    "term-spotting/nlpalma": "simpletext_bench.baselines.nlpalma:SPOTTING_BASELINE",
    "term-spotting/rare-idf": "simpletext_bench.baselines.rare_idf:RARE_IDF_BASELINE",
    "definitions/glossary": "simpletext_bench.baselines.glossary:DEFINITIONS_BASELINE",
    "definitions/nlpalma": "simpletext_bench.baselines.nlpalma:EXPLANATION_BASELINE",
    "abbreviations/glossary": "simpletext_bench.baselines.glossary:ABBREVIATIONS_BASELINE",
    "abbreviations/nlpalma": "simpletext_bench.baselines.nlpalma:EXPLANATION_BASELINE",
    "abbreviations/schwartz-hearst": "simpletext_bench.baselines.schwartz_hearst:SCHWARTZ_HEARST_BASELINE",
    "lexical-simplification/glossary": "simpletext_bench.baselines.glossary:SUBSTITUTES_BASELINE",
    "lexical-simplification/lsbert": "simpletext_bench.baselines.lsbert.pipeline:LSBERT_BASELINE",
    "spurious-sentences/entailment": "simpletext_bench.baselines.entailment:ENTAILMENT_BASELINE",
    "spurious-sentences/overlap": "simpletext_bench.baselines.overlap:OVERLAP_BASELINE",
    "error-types/overlap": "simpletext_bench.baselines.overlap:OVERLAP_BASELINE",
    "overgeneration/entailment": "simpletext_bench.baselines.entailment:ENTAILMENT_BASELINE",
    "overgeneration/overlap": "simpletext_bench.baselines.overlap:OVERLAP_BASELINE",
    "result-extraction/patterns": "simpletext_bench.baselines.result_patterns:PATTERNS_BASELINE",
    "classification/tfidf": "simpletext_bench.baselines.tfidf_classifier:TFIDF_BASELINE",
    "regression/ridge": "simpletext_bench.baselines.ridge:RIDGE_BASELINE",
    "lexical-complexity/ridge": "simpletext_bench.baselines.ridge:RIDGE_BASELINE",
    "retrieval/bm25": "simpletext_bench.baselines.bm25:BM25_BASELINE",
}

BASELINES: Registry[Baseline] = Registry("baseline", _TRIVIAL_IMPORT_PATHS | _NONTRIVIAL_IMPORT_PATHS)


def load_baseline(task: AnyTask, name: str) -> Baseline:
    """Return the baseline `name` of `task`. If it is registered, this imports only its module.

    Raises:
        InputError: `task` has no such baseline. The message lists the names and suggests the closest.
    """
    if name not in _get_registry_keys(task):
        if name in (derived_baselines := _get_derived_baselines(task)):
            return derived_baselines[name]
        load_entry_points()
    keys_by_name = _get_registry_keys(task)
    if name not in keys_by_name:
        raise InputError(
            f"Unknown baseline {format_value(name)} for the task {task.name}. "
            f"Expected {format_choices(name, [*_get_derived_baselines(task), *keys_by_name])}. {PLUGIN_HINT}"
        )
    return BASELINES[keys_by_name[name]]


def get_task_baselines(task: AnyTask) -> dict[str, Baseline]:
    """Return the baselines of `task` by name, importing only their modules."""
    return _get_derived_baselines(task) | {name: BASELINES[key] for name, key in _get_registry_keys(task).items()}


def list_trivial_baselines(task: AnyTask) -> list[Baseline]:
    """Return the trivial baselines of `task`, which are derived if it has none."""
    return _list_registered_trivial_baselines(task) or list(_get_derived_baselines(task).values())


def list_baselines() -> list[Baseline]:
    """Return each baseline once, however many tasks it is registered for. This imports all their modules."""
    return _drop_duplicates([*BASELINES.values(), *_list_derived_baselines()])


def find_baselines(name: str) -> list[Baseline]:
    """Return the baselines called `name`, in the order of `list_baselines`. This imports only their modules."""
    registered_baselines = [BASELINES[key] for key in BASELINES if key.partition("/")[2] == name]
    derived_baselines = [baseline for baseline in _list_derived_baselines() if baseline.name == name]
    return _drop_duplicates([*registered_baselines, *derived_baselines])


def _drop_duplicates(baselines: Iterable[Baseline]) -> list[Baseline]:
    return list({id(baseline): baseline for baseline in baselines}.values())


def _list_derived_baselines() -> list[Baseline]:
    """Return the derived baselines of all tasks, without importing those that have a built-in trivial baseline."""
    skipped_task_names = {key.partition("/")[0] for key in _TRIVIAL_IMPORT_PATHS}
    tasks = [TASKS[name] for name in TASKS if name not in skipped_task_names]
    return [baseline for task in tasks for baseline in _get_derived_baselines(task).values()]


def _list_registered_trivial_baselines(task: AnyTask) -> list[Baseline]:
    baselines = (BASELINES[key] for key in _get_registry_keys(task).values() if key not in _NONTRIVIAL_IMPORT_PATHS)
    return [baseline for baseline in baselines if baseline.is_trivial]


def _get_derived_baselines(task: AnyTask) -> dict[str, Baseline]:
    """Return the derived baselines of `task` by name, or none if it has a registered trivial baseline."""
    if _list_registered_trivial_baselines(task):
        return {}
    from simpletext_bench.baselines.trivial.derived import derive_trivial_baselines

    registered_names = _get_registry_keys(task)
    return {
        baseline.name: baseline for baseline in derive_trivial_baselines(task) if baseline.name not in registered_names
    }


def _get_registry_keys(task: AnyTask) -> dict[str, str]:
    """Return the registry key of each baseline that `task` has or inherits, by baseline name."""
    keys_by_name: dict[str, str] = {}
    for task_name in task.lineage:
        prefix = f"{task_name}/"
        for key in BASELINES:
            if key.startswith(prefix) and (task_name == task.name or _is_inherited(key, TASKS.get(task_name), task)):
                keys_by_name.setdefault(key.removeprefix(prefix), key)
    return keys_by_name


def _is_inherited(key: str, parent_task: AnyTask | None, task: AnyTask) -> bool:
    """Return whether the baseline `key` of `parent_task` applies to `task`.

    A `predict_from_sources` does not receive the task, so its field names and labels suit only its own schema.
    """
    if key in _NONTRIVIAL_IMPORT_PATHS or BASELINES[key].predict_from_sources is None:
        return True
    return parent_task is not None and parent_task.schema_definitions["run"] == task.schema_definitions["run"]
