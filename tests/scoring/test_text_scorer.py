import gc
import re
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simpletext_bench as stb
from tests.helpers import PROJECT_ROOT
from tests.metrics import oracles

SOURCES = ["The analgesic attenuated the pain.", "Adverse events were infrequent in the naïve group."]
REFERENCES = [["The drug eased the pain.", "The painkiller reduced the pain."], ["Side effects were rare."]]
OUTPUTS = ["The drug reduced the pain.", "Side effects were infrequent in the naïve group."]

text_strategy = st.lists(st.sampled_from(["the", "The", "pain", "fell.", "(1.5)"]), min_size=1, max_size=8).map(
    " ".join
)
triples = st.lists(
    st.tuples(text_strategy, text_strategy, st.lists(text_strategy, min_size=3, max_size=3)), min_size=4, max_size=5
)


@settings(max_examples=25, derandomize=True)
@given(triples, st.data())
def test_all_interfaces_match_sari_oracle(triples, data):
    examples = [(source, output, texts[: data.draw(st.integers(1, 3))]) for source, output, texts in triples]
    sources, outputs, references = zip(*examples, strict=True)
    corpus_sari, item_saris = (
        oracles.compute_sari(examples)["sari"],
        [oracles.compute_sari([example])["sari"] for example in examples],
    )

    scorer = stb.TextScorer(sources, references, metrics=["sari"])
    assert scorer.corpus(outputs)["sari"] == pytest.approx(corpus_sari)
    items = data.draw(st.lists(st.integers(0, len(sources) - 1), min_size=1))
    assert scorer.each([outputs[item] for item in items], items)["sari"] == pytest.approx(np.take(item_saris, items))

    streams = [[texts[index] if index < len(texts) else None for texts in references] for index in range(3)]
    collection = stb.load_collection(
        task="passage-simplification",
        sources=[{"snt_id": f"s{item}", "source_snt": source} for item, source in enumerate(sources)],
        references=[
            {"snt_id": f"s{item}", "simplified_snt": reference}
            for item, texts in enumerate(references)
            for reference in texts
        ],
    )
    run = [{"snt_id": f"s{item}", "simplified_snt": output} for item, output in enumerate(outputs)]
    for result in stb.score_lines(outputs, sources, streams, metrics="sari"), stb.Scorer(collection, "sari").score(run):
        assert result.scores["sari"] == pytest.approx(corpus_sari)
        assert [row["sari"] for row in result.items] == pytest.approx(item_saris)


@pytest.mark.parametrize("language", ["en", "es"])
def test_text_scorer_matches_score_lines_on_all_columns(language):
    streams = [[REFERENCES[0][0], REFERENCES[1][0]], [REFERENCES[0][1], None]]
    expected = stb.score_lines(OUTPUTS, SOURCES, streams, language=language)
    scorer = stb.TextScorer(SOURCES, REFERENCES, language=language)
    assert scorer.corpus(OUTPUTS) == expected.scores
    for key, values in scorer.each(OUTPUTS[::-1], [1, 0]).items():
        assert values[::-1] == pytest.approx([row[key] for row in expected.items])


def test_text_scorer_accepts_pandas_numpy_and_unnormalized_text():
    scorer = stb.TextScorer(SOURCES, REFERENCES)
    frame = pd.DataFrame([REFERENCES[0], [*REFERENCES[1], np.nan]])
    decomposed = [unicodedata.normalize("NFD", output).replace(" ", " \n") for output in OUTPUTS]
    for references in frame.to_numpy(), [["", *REFERENCES[0], None], REFERENCES[1][0]]:
        other = stb.TextScorer(pd.Series(SOURCES, index=[7, 3]), references)
        assert other.corpus(iter(decomposed)) == scorer.corpus(OUTPUTS)
        assert other.signature == scorer.signature
    assert scorer.each([], [])["sari"].shape == (0,)
    assert scorer.each([""], np.array([1], dtype=np.uint8))["compression"].tolist() == [0]


def test_text_scorer_tokenize_argument_changes_bleu_and_signature():
    scorer = stb.TextScorer(["abcde"], [["abcdf"]], "bleu", tokenize="char")
    assert scorer.corpus(["a b c d f"]) == {"bleu": 100}
    assert "tok:char" in scorer.signature


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sources": "One text."}, "sources must be a list of texts, got .One text"),
        ({"sources": []}, "sources must have at least one text, got none"),
        ({"sources": ["One.", None]}, r"sources\[1\]"),
        ({"sources": ["疼痛减轻了。", "副作用很少。"]}, 'language="zh"'),
        ({"references": REFERENCES[:1]}, "must have 2 lists, one for each source, got 1"),
        ({"references": [["One."], [None]]}, r"references\[1\] has no text"),
        ({"references": [["One."], [[1, 2]]]}, r"references\[1\]\[0\]"),
        ({"references": [SOURCES, OUTPUTS]}, "transposed"),
        ({"metrics": ["sary"]}, "sari"),
        ({"metrics": ["bleu"], "options": {"sari.variant": "easse"}}, "not among the metrics"),
        ({"language": "English"}, "must be a code"),
    ],
)
def test_text_scorer_rejects_invalid_arguments(arguments, message):
    with pytest.raises(stb.InputError, match=message):
        stb.TextScorer(**{"sources": SOURCES, "references": REFERENCES} | arguments)


@pytest.mark.parametrize(
    ("outputs", "items", "message"),
    [
        ("ab", None, "outputs must be a list of texts"),
        (OUTPUTS[:1], None, "must have 2 texts, one for each source, got 1"),
        (["One.", None], None, r"outputs\[1\]"),
        (OUTPUTS, [0], "length 2, with one index per output"),
        (OUTPUTS, [0, [1]], "from 0 to 1"),
        (OUTPUTS, [0, 2], "from 0 to 1"),
        (OUTPUTS, [0, -1], "from 0 to 1"),
        (OUTPUTS, [True, False], "from 0 to 1"),
        ([], [], "at least one text, got none"),
    ],
)
def test_corpus_rejects_invalid_outputs_and_items(outputs, items, message):
    with pytest.raises(stb.InvalidRunError, match=message):
        stb.TextScorer(SOURCES, REFERENCES, "sari").corpus(outputs, items)


def test_text_scorer_memory_does_not_grow_with_new_words():
    """benchmarks/training.py makes 100,000 calls."""
    scorer = stb.TextScorer(SOURCES, REFERENCES)

    def count_allocated_blocks_after(calls):
        for call in calls:
            scorer.each([" ".join(f"Word{call}x{word}," for word in range(100))], [call % 2])
        gc.collect()
        return sys.getallocatedblocks()

    before = count_allocated_blocks_after(range(50))
    assert count_allocated_blocks_after(range(50, 150)) - before < 1000  # of 10,000 new words


@pytest.fixture(scope="module")
def recipes():
    namespace = {}
    for block in re.findall(
        r"```python\n(.*?)```", (PROJECT_ROOT / "docs/guides/training.md").read_text(encoding="utf-8"), re.S
    ):
        exec(block, namespace)
    return namespace


def test_reward_recipe_ranks_reference_above_copy_above_blank(recipes):
    samples = [REFERENCES[1][0], SOURCES[1], "", OUTPUTS[0]]
    best, copy, empty, other = recipes["sari_reward"](SOURCES, REFERENCES)(samples, [1, 1, 1, 0])
    assert 1 >= best > copy > empty == 0
    assert 100 * other == pytest.approx(oracles.compute_sari([(SOURCES[0], OUTPUTS[0], REFERENCES[0])])["sari"])


@pytest.mark.parametrize("item", [0, 1])
def test_reward_recipe_gives_no_degenerate_output_more_than_copy(recipes, item):
    source, words = SOURCES[item], SOURCES[item].split()
    paddings = [
        character * count for character in [" ", "\n", "\u200b", ".", " -", "_", "x", " the"] for count in (20, 100)
    ]
    samples = [
        *paddings,
        *(prefix + padding for prefix in (words[0], " ".join(words[:2]), source) for padding in paddings),
        " ".join(words[:2] * 4),
        " ".join(reversed(words)),
        "Bananas are yellow and grow on tall plants.",
    ]
    copy_reward, *rewards = recipes["sari_reward"](SOURCES, REFERENCES)([source, *samples], [item] * (len(samples) + 1))
    assert copy_reward > 0
    assert [sample for sample, reward in zip(samples, rewards, strict=True) if reward > copy_reward] == []


def test_reward_recipe_gives_paraphrase_its_sari(recipes):
    source = "Microbial cultures are rarely done because a valid culture requires a sample obtained by sinus endoscopy."
    reference = "Doctors seldom take cultures, since that requires a procedure in the sinus."
    paraphrase = "Cultures are rarely used, since a good sample requires a sinus test."
    reward, copy_reward = recipes["sari_reward"]([source], [[reference]])([paraphrase, source], [0, 0])
    assert reward > copy_reward
    assert 100 * reward == pytest.approx(oracles.compute_sari([(source, paraphrase, [reference])])["sari"])


def test_minimum_bayes_risk_recipe_selects_highest_mean_sari(recipes):
    candidates = ["Bananas are yellow.", "The drug eased the pain.", OUTPUTS[0], "The drug reduced pain.", SOURCES[0]]

    def compute_gain(candidate):
        return sum(oracles.compute_sari([(SOURCES[0], candidate, [other])])["sari"] for other in candidates)

    assert recipes["choose"](SOURCES[0], candidates) == max(candidates, key=compute_gain) != candidates[0]


@pytest.mark.full
def test_trainer_recipe_reports_corpus_sari(recipes, tmp_path):
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["<pad>", "</s>", "<unk>", *sorted(set(" ".join([*SOURCES, *OUTPUTS]).split()))]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", eos_token="</s>")
    rows = [
        {"input_ids": tokenizer(source).input_ids, "labels": tokenizer(f"{output} </s>").input_ids}
        for source, output in zip(SOURCES, OUTPUTS, strict=True)
    ]
    transformers.set_seed(0)
    sizes = {"vocab_size": len(words), "d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(**sizes, dropout_rate=0, decoder_start_token_id=0)
    model = transformers.T5ForConditionalGeneration(config)
    arguments = transformers.Seq2SeqTrainingArguments(
        tmp_path, max_steps=60, learning_rate=0.02, predict_with_generate=True, use_cpu=True, report_to="none"
    )
    trainer = transformers.Seq2SeqTrainer(
        model,
        arguments,
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer),
        train_dataset=rows,
        eval_dataset=rows,
        compute_metrics=recipes["sari_for_trainer"](tokenizer, SOURCES, REFERENCES),
    )
    trainer.train()  # The model memorises the two outputs.
    expected = oracles.compute_sari(list(zip(SOURCES, OUTPUTS, REFERENCES, strict=True)))["sari"]
    assert trainer.evaluate()["eval_sari"] == pytest.approx(expected)
