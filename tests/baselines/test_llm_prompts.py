"""The `llm` baseline with the user's prompt and few-shot examples."""

import pytest

import simpletext_bench
from simpletext_bench.baselines.prompt_templates import PromptTemplate
from simpletext_bench.errors import InputError
from tests.baselines.helpers import SENTENCES, build_completion, predict_texts
from tests.helpers import DEMO_DATA, read_json, run_cli

FEW_SHOT = {"prompt": "{examples}\n\n{source}", "example_template": "{source} => {reference}"}


def build_passages(texts, references=None, levels=None, prefix="t", **options):
    sources = [{"snt_id": f"{prefix}{index}", "source_snt": text} for index, text in enumerate(texts)]
    if levels:
        sources = [row | {"target_cefr": level} for row, level in zip(sources, levels, strict=True)]
        options["keep"] = "sources.target_cefr"
    rows = references and [
        {"snt_id": row["snt_id"], "simplified_snt": text} for row, text in zip(sources, references, strict=True)
    ]
    return simpletext_bench.load_collection(task="passage-simplification", sources=sources, references=rows, **options)


def build_training_passages(count=12, noun="easy", **options):
    texts, references = ([f"{word} {index}" for index in range(count)] for word in ("hard", noun))
    return build_passages(texts, references, prefix="train", **options)


@pytest.fixture
def collect_prompts(server):
    def run(target, train=None, **options):
        server.prompts.clear()
        server.respond = lambda _: build_completion("Plain.")
        simpletext_bench.baseline("llm", target, train, endpoint=server.url, **options)
        return sorted(server.prompts)

    return run


def test_llm_simplifies_passages_with_builtin_prompt_and_three_examples(server, tmp_path):
    data, train = (DEMO_DATA / "passage-simplification" / split for split in ("dev", "train"))
    run_cli("baseline", "llm", "--data", data, "--train", train, "--endpoint", server.url, "-o", tmp_path / "run.json")
    expected = [row["source_snt"].upper() for row in read_json(data / "sources.json")]
    assert [row["simplified_snt"] for row in read_json(tmp_path / "run.json")] == expected
    assert {prompt.count("\nPlain version: ") for prompt in server.prompts} == {3}
    assert not any(row["simplified_snt"] in "".join(server.prompts) for row in read_json(data / "references.json"))


def test_template_replaces_only_placeholders_and_only_once():
    template = PromptTemplate('{"a": {"b": "{source}"}} {{source}} {} {0} {level}', "prompt")
    assert template.placeholders == ["source", "level"]
    rendered = template.render({"source": r"{level} \1", "level": "A2"})
    assert rendered == r'{"a": {"b": "{level} \1"}} {source} {} {0} A2'


def test_equal_texts_with_different_fields_get_their_own_predictions(server):
    server.respond = lambda prompt: build_completion(prompt)
    target = build_passages(["Set {x}."] * 3, levels=["A2", "B1", "A2"])
    run = simpletext_bench.baseline("llm", target, endpoint=server.url, prompt="{target_cefr}: {source}")
    assert [row["simplified_snt"] for row in run] == ["A2: Set {x}.", "B1: Set {x}.", "A2: Set {x}."]
    assert len(server.prompts) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_prompt_file_is_sent_verbatim_in_any_language(collect_prompts, tmp_path, encoding):
    (path := tmp_path / "prompt.txt").write_bytes("Simplifícalo.\r\n\r\n{source}\r\n \r\n".encode(encoding))
    assert collect_prompts(build_passages(["Hola."], language="es"), prompt_file=path) == ["Simplifícalo.\n\nHola."]


def test_examples_depend_on_seed_and_text_but_not_on_other_items(collect_prompts):
    train = build_training_passages()
    prompts = collect_prompts(build_passages(["One.", "Two."]), train, **FEW_SHOT)
    assert len({prompt.rpartition("\n\n")[0] for prompt in prompts}) == 2
    assert set(collect_prompts(build_passages(["Two."]), train, **FEW_SHOT)) < set(prompts)
    assert set(collect_prompts(build_passages(["One.", "Two."]), train, seed=1, **FEW_SHOT)).isdisjoint(prompts)


def test_examples_exclude_target_texts_and_empty_references(collect_prompts):
    train = build_passages(
        ["PAIN FELL", "Other.", "Deleted.", "Usable."], ["Secret.", "Pain fell.", "", "Fine."], prefix="x"
    )
    assert collect_prompts(build_passages(["Pain fell."]), train, shots=1, **FEW_SHOT) == [
        "Usable. => Fine.\n\nPain fell."
    ]
    with pytest.raises(InputError, match="has 1 usable example in"):
        collect_prompts(build_passages(["Pain fell."]), train, shots=2)


@pytest.mark.parametrize(("shots", "levels"), [(2, ["A2", "A2"]), (3, ["B1", "A2", "A2"])])
def test_examples_with_equal_fields_are_preferred(collect_prompts, shots, levels):
    train = build_training_passages(levels=["A2"] * 2 + ["B1"] * 10)
    options = FEW_SHOT | {"example_template": "{target_cefr} {source} {reference}"}
    (prompt,) = collect_prompts(build_passages(["One."], levels=["A2"]), train, shots=shots, **options)
    assert [example[:2] for example in prompt.split("\n\n")[:-1]] == levels


@pytest.mark.parametrize("level", ["sentence", "document"])
def test_document_examples_have_level_of_prompt(collect_prompts, level):
    train = simpletext_bench.load_collection(DEMO_DATA / "simplification/train")
    items = train.references.aligned_sentences.values() if level == "sentence" else train.references.item_sets[0].items
    target = simpletext_bench.load_collection(task="simplification", sources=SENTENCES)
    examples = {prompt.split("\n\n")[0] for prompt in collect_prompts(target, train, level=level, shots=1, **FEW_SHOT)}
    assert examples and examples <= {f"{item.source} => {item.references[0]}" for item in items}


def test_own_prompt_receives_plan_and_glossary(server):
    server.respond = lambda prompt: build_completion("split" if "one word" in prompt else "Plain.")
    glossary = [{"term": "odds ratio", "definition": "a measure"}]
    predict_texts(endpoint=server.url, plan=True, glossary=glossary, prompt="{plan}|{glossary}|{source}")
    assert "Split it into short sentences.|- odds ratio: a measure|The odds ratio was 0.4." in server.prompts


def test_label_of_examples_is_removed_from_response(server):
    server.respond = lambda _: build_completion("Simple: It fell.")
    options = {"endpoint": server.url, "example_template": "Complex: {source}\nSimple: {reference}"}
    (row,) = simpletext_bench.baseline("llm", build_passages(["One."]), build_training_passages(), **options)
    assert row["simplified_snt"] == "It fell."


@pytest.mark.parametrize(
    ("instruction", "noun", "prompt_count"), [("A", "easy", 1), ("B", "easy", 2), ("A", "plain", 2)]
)
def test_checkpoint_resumes_only_with_same_prompt_and_examples(
    server, collect_prompts, tmp_path, instruction, noun, prompt_count
):
    target, path = build_passages(["One.", "Two."]), tmp_path / "prompt.txt"
    path.write_text("A {examples} {source}")
    server.queued_responses = [build_completion("Plain."), (401, "", {})]
    with pytest.raises(InputError):
        collect_prompts(target, build_training_passages(), prompt_file=path, batch_size=1)
    path.write_text(instruction + " {examples} {source}")
    assert len(collect_prompts(target, build_training_passages(noun=noun), prompt_file=path)) == prompt_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "prompt.txt"}, "no placeholder {source}.*`prompt_file=`"),
        ({"prompt": "{source}", "prompt_file": "a"}, "not both"),
        ({"prompt_file": "missing.txt"}, "missing.txt: No such file"),
        ({"prompt": "{source} {level}"}, "{level} is not one of source, .*target_cefr"),
        ({"prompt": "{source} {reference}"}, "{reference} is not one of"),
        ({"prompt": "{source} {simplified_snt}"}, "{simplified_snt} is not one of"),
        ({"prompt": "{source} {target_cefr}"}, "target_cefr for each source, but it is missing for .t1"),
        ({"prompt": "{source}", "train": "en"}, "no placeholder {examples}"),
        ({"shots": 2}, "requires a training collection"),
        ({"example_template": "{source} {reference}"}, "requires a training collection"),
        ({"example_template": "{source}", "train": "en"}, "no placeholder {reference}"),
        ({"train": "es"}, "0 usable examples in the language en"),
    ],
)
def test_invalid_prompt_options_are_rejected_before_any_request(server, collect_prompts, options, message):
    if "train" in options:
        options = options | {"train": build_training_passages(language=options["train"])}
    with pytest.raises(InputError, match=message):
        collect_prompts(build_passages(["One.", "Two."], ["1.", "2."], levels=["A2", None]), **options)
    assert not server.prompts
