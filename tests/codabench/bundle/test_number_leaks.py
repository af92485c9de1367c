"""The leak checks on the tasks that predict numbers."""

import pytest

from simpletext_bench import InputError
from tests.codabench.bundle.test_leak_checks import plan_subtask_pair

SENTENCES = [f"The randomised trial number {index} enrolled adults with asthma." for index in range(6)]


def build_subtask(task, id_prefix, tokens=("trial",), sentences=SENTENCES):
    items = [(f"{id_prefix}{index}", sentence) for index, sentence in enumerate(sentences)]
    match task:
        case "regression":
            rows = [{"id": key, "text": text, "value": index} for index, (key, text) in enumerate(items)]
        case "lexical-complexity":
            rows = [
                {"id": key + token, "sentence": text, "token": token, "complexity": index / 10}
                for index, (key, text) in enumerate(items)
                for token in tokens
            ]
        case "term-spotting":
            rows = [{"snt_id": key, "source_snt": text, "term": "trial", "difficulty": 1} for key, text in items]
    return task, {"source": rows, "reference": rows}


@pytest.mark.parametrize(
    ("secret", "shipped"), [("regression",) * 2, ("lexical-complexity",) * 2, ("lexical-complexity", "term-spotting")]
)
@pytest.mark.parametrize(("references", "message"), [("public", "would publish all"), ("uploaded", "would upload")])
def test_shipped_references_of_same_items_stop_build(organiser, secret, shipped, references, message):
    with pytest.raises(InputError, match=message):
        plan_subtask_pair(organiser, build_subtask(secret, "a"), build_subtask(shipped, "b"), references)


def test_other_tokens_of_same_sentences_do_not_stop_build(organiser):
    secret, shipped = (
        build_subtask("lexical-complexity", "a"),
        build_subtask("lexical-complexity", "b", ["randomised trial"]),
    )
    assert plan_subtask_pair(organiser, secret, shipped) is None


def test_tokens_that_name_one_secret_term_stop_build(organiser):
    shipped = build_subtask("lexical-complexity", "b", ["trial", "asthma"], SENTENCES[:1])
    with pytest.raises(InputError, match='sources name the terms of "a0"'):
        plan_subtask_pair(organiser, build_subtask("term-spotting", "a"), shipped)
