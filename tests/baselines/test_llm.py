import pytest

import simpletext_bench
from simpletext_bench.errors import InputError
from tests.baselines.helpers import DOCUMENT, SENTENCES, TEXTS, build_completion, predict_texts, respond_in_upper_case
from tests.helpers import DEMO_DATA


@pytest.mark.parametrize(
    ("sources", "level", "prompt_count"),
    [(SENTENCES, "document", 1), (DOCUMENT, "document", 1), (DOCUMENT, "sentence", 3)],
)
def test_llm_supports_both_levels_for_sentence_and_document_sources(server, sources, level, prompt_count):
    assert predict_texts(sources, endpoint=server.url, level=level) == [" ".join(TEXTS).upper()]
    assert len(server.prompts) == prompt_count


@pytest.mark.parametrize("level", ["sentence", "paragraph", "document"])
@pytest.mark.parametrize("name", ["copy", "first-half", "fixed-text", "constant", "plan-and-edit", "llm", "nlpalma"])
def test_simplification_baseline_predicts_at_subtask_level(server, name, level):
    server.respond = lambda _: build_completion("Plain.")
    sources = [row | {"para_id": row["sent_id"] // 2} for row in SENTENCES]
    collection = simpletext_bench.load_collection(task="simplification", sources=sources).with_level(level)
    train = DEMO_DATA / "simplification/train" if name == "plan-and-edit" else None
    run = simpletext_bench.baseline(
        name, collection, train, **({"endpoint": server.url} if name in ("llm", "nlpalma") else {})
    )
    assert simpletext_bench.validate(run, collection).level == level
    assert len(run) == len(collection.sources)


@pytest.mark.parametrize("name", ["llm", "nlpalma"])
def test_prompts_forbid_translation_for_other_languages(server, name):
    server.respond = lambda _: build_completion("Plain.")
    run = simpletext_bench.baseline(name, DEMO_DATA / "multilingual/dev", endpoint=server.url)
    assert simpletext_bench.validate(run, DEMO_DATA / "multilingual/dev").coverage == 1
    assert all("do not translate" in prompt for prompt in server.prompts)


def test_llm_rejects_document_level_for_sentence_subtask(server):
    collection = simpletext_bench.load_collection(task="simplification", sources=SENTENCES).with_level("sentence")
    with pytest.raises(InputError, match='Omit `level="document"`'):
        simpletext_bench.baseline("llm", collection, endpoint=server.url, level="document")


def test_llm_plan_option_splits_deletes_or_keeps_each_sentence_as_model_responds(server):
    edits = dict(zip(TEXTS, ["Split.", "**delete**", "keep"], strict=True))
    server.respond = lambda prompt: (
        build_completion(next(edits[text] for text in TEXTS if text in prompt))
        if "one word" in prompt
        else respond_in_upper_case(prompt)
    )
    assert predict_texts(endpoint=server.url, plan=True) == [TEXTS[0].upper(), "", TEXTS[2]]
    assert len(server.prompts) == 4 and "Split it" in server.prompts[-1]


def test_plan_rewrites_document_from_outline(server):
    server.queued_responses = [
        build_completion("1. Inhalers help."),
        build_completion("<think>Hm.</think>Here is the text:\n\nThey help."),
    ]
    assert predict_texts(endpoint=server.url, plan=True, level="document") == ["They help."]
    assert "1. Inhalers help." in server.prompts[1]


@pytest.mark.parametrize("response_text", [None, "...", "delete"])
def test_llm_keeps_source_if_responses_are_empty_or_all_deletions(server, response_text, caplog):
    server.respond = lambda _: build_completion(response_text)
    assert predict_texts(endpoint=server.url, plan=True) == TEXTS
    assert ("Left 3 texts unchanged" in caplog.text) == (response_text != "delete")


def test_prompt_includes_only_glossary_entries_of_its_text(server, tmp_path):
    (glossary := tmp_path / "terms.csv").write_text("term,definition\ndyspnoea,shortness of breath\nrat,a rodent\n")
    predict_texts(endpoint=server.url, glossary=str(glossary))
    assert [TEXTS[0] in prompt for prompt in server.prompts if "dyspnoea: shortness of breath" in prompt] == [True]
    assert not any("rodent" in prompt for prompt in server.prompts)


@pytest.mark.parametrize(("task", "warning"), [("definitions", "1 term unexplained"), ("term-spotting", "1 sentence")])
def test_nlpalma_warns_of_rejected_prompts_in_term_tasks(server, caplog, task, warning):
    server.respond = lambda _: (413, "", {})
    collection = simpletext_bench.load_collection(task=task, sources=[{"snt_id": "a", "source_snt": TEXTS[0]}])
    assert (
        simpletext_bench.validate(
            simpletext_bench.baseline("nlpalma", collection, endpoint=server.url), collection
        ).coverage
        == 1
    )
    assert warning in caplog.text
