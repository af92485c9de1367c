"""JEBS: medical abstracts whose jargon experts marked, and partly explained for lay readers."""

import json
from collections import Counter
from collections.abc import Mapping

from simpletext_bench.importers.base import (
    ImportedDataset,
    Importer,
    ImportOptions,
    SplitRow,
    group_rows_by_split,
)
from simpletext_bench.tasks.explanation import DefinitionsTask
from simpletext_bench.tasks.term_spotting import TermSpottingTask
from simpletext_bench.text.terms import TermFinder, normalize_term

_TASKS = (TermSpottingTask.name, DefinitionsTask.name)
_DEV_TOPICS_PER_TASK = 3

type _EditsByTerm = Mapping[str, list[list[str]]]  # the [edit type, text] pairs of each annotated term


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    abstracts, training, testing = (json.loads(files[f"{name}.json"]) for name in ("abstracts", "training", "testing"))
    # The sources of the definitions task name their terms, so the test topics alternate between the two tasks.
    test_topics = sorted(set(map(_parse_topic, testing)))
    splits = {(task, topic): "train" for task in _TASKS for topic in map(_parse_topic, training)}
    for index, topic in enumerate(test_topics):
        splits[_TASKS[index % 2], topic] = "dev" if index < 2 * _DEV_TOPICS_PER_TASK else "test"
    abstract_counts = Counter(sentence for sentences in abstracts.values() for sentence in set(sentences))
    shared_sentences = {sentence for sentence, count in abstract_counts.items() if count > 1}

    spotting_rows: list[SplitRow] = []
    definition_rows: list[SplitRow] = []
    unmatched_count = 0
    for doc_id, edits_by_term in (training | testing).items():
        explanations = _collect_explanations(edits_by_term)
        finder, seen_terms = TermFinder(explanations), set()
        spotting_split, definition_split = (splits.get((task, _parse_topic(doc_id))) for task in _TASKS)
        for sentence_number, sentence in enumerate(abstracts[doc_id], start=1):
            if sentence in shared_sentences:
                continue
            snt_id, terms = f"{doc_id}_{sentence_number}", finder.find_terms(sentence)
            source = {"snt_id": snt_id, "source_snt": sentence, "doc_id": doc_id}
            if spotting_split:
                spotting_rows.append((spotting_split, "source", source))
                spotting_rows += [(spotting_split, "reference", {"snt_id": snt_id, "term": term}) for term in terms]
            for term in terms:
                if definition_split and explanations[term] and term not in seen_terms:
                    item = {"snt_id": snt_id, "term": _find_original_spelling(term, edits_by_term)}
                    definition_rows.append((definition_split, "source", source | item))
                    for definition in dict.fromkeys(explanations[term]):
                        definition_rows.append((definition_split, "reference", item | {"definition": definition}))
            seen_terms.update(terms)
        unmatched_count += len(explanations.keys() - seen_terms)
    notes = [
        f"Dropped {unmatched_count} terms that occur in no sentence of their abstract as whole words.",
        f"Dropped {len(shared_sentences)} sentences that occur in several abstracts.",
        f"Divided the {len(test_topics)} test topics between the tasks, because definitions' sources name their terms.",
        "A term is to be spotted in every sentence that has it, and defined in the first. Terms have no grades.",
    ]
    tables = group_rows_by_split(TermSpottingTask.name, spotting_rows)
    return ImportedDataset(tables | group_rows_by_split(DefinitionsTask.name, definition_rows), notes)


def _parse_topic(doc_id: str) -> int:
    return int(doc_id.partition("_")[0].removeprefix("Q"))


def _collect_explanations(edits_by_term: _EditsByTerm) -> dict[str, list[str]]:
    """Return the explanations of each normalised term. A term with other edits only has an empty list."""
    explanations: dict[str, list[str]] = {}
    for term, edits in edits_by_term.items():
        texts = [text for edit_type, text in edits if edit_type == "EXPLAIN" and text.strip()]
        explanations.setdefault(normalize_term(term), []).extend(texts)
    return explanations


def _find_original_spelling(normalized_term: str, edits_by_term: _EditsByTerm) -> str:
    return next(term for term in edits_by_term if normalize_term(term) == normalized_term)


JEBS = Importer(
    name="jebs",
    title="JEBS",
    credit="The JEBS authors, whose experts marked and explained the terms.",
    licence="None stated by the authors",
    repository="bill-from-ri/JEBS-data",
    commit="c0b256a556338f999eaa1eab7e558848e1d38ebb",
    sha256={
        "abstracts.json": "282bebc0d8599b6b47c488c68cc6ff1f4a7708d6751ef90815906cbbe2172411",
        "testing.json": "8745b08e65e3608068e24539683d20e8f9f69a1d7367d01aee8e4093af903e30",
        "training.json": "88fc47a8f44a7bae441f802f8b40ccbf792d5d10071f63ff0bd37e7c7ea517fd",
    },
    convert=_convert_files,
    tasks=_TASKS,
)
