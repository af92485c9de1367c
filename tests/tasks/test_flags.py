"""Tests of the flag rules of the simplification and explanation tasks."""

import pytest

from benchmarks.flags import INJECTED_ERRORS, compute_flag_rates
from simpletext_bench import load_collection
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.tasks.report_spec import ItemText

SOURCE = "Twenty-eight trials with 1022 adults found that pain fell by 4.20% under the new treatment."


def get_raised_flags(task, *predictions):
    return [flag.name for flag in TASKS[task].report_spec.compute_flags(predictions) if flag.item_ids]


@pytest.mark.parametrize(
    ("text", "expected_flags"),
    [
        ("In 28 trials with 1,022 adults, pain fell by 4.2%.", []),
        ("In 30 trials, pain fell.", ["new numbers"]),
        ("Here is the simplified text: pain fell.", ["prompt text"]),
        ("The pain fell in the trials. " * 5, ["repetition"]),
        (
            f"{SOURCE} Please subscribe today: weekly letters bring wonderful recipes, travel stories and puzzles.",
            ["unsupported ending"],
        ),
        ("Pain", ["cut short"]),
    ],
)
def test_simplification_flags_name_defect_of_prediction(text, expected_flags):
    assert get_raised_flags("simplification", ItemText("a", SOURCE, text)) == expected_flags


def test_definition_flags_detect_circular_definition_and_same_text_for_different_terms():
    assert get_raised_flags("definitions", ItemText("a", SOURCE, "A qubit is a qubit.", "qubit")) == ["echo"]
    assert (
        get_raised_flags(
            "definitions", *[ItemText(item_id, item_id, "A unit of information.", "qubit") for item_id in "abc"]
        )
        == []
    )
    assert get_raised_flags(
        "definitions", *[ItemText(item_id, item_id, "A unit of information.", item_id) for item_id in "abc"]
    ) == ["same output"]


def test_flags_detect_errors_injected_into_real_summaries(cochrane):
    collection = load_collection(cochrane / "simplification/dev")
    flag_rates = compute_flag_rates(
        collection.task.report_spec.get_reference_texts(collection.references, collection.indexed_sources)
    )
    assert {name.partition(":")[0] for name in flag_rates} == INJECTED_ERRORS.keys()
    assert all(injected_rate > 0.9 for _, injected_rate in flag_rates.values())
    assert all(clean_rate < 0.05 for name, (clean_rate, _) in flag_rates.items() if name != "new numbers")


OFF_TOPIC = " ".join(f"{first}{second}ing" for first in ("bak", "row", "hik", "sew", "mow") for second in "abcd")


@pytest.mark.parametrize("text", [f"{OFF_TOPIC} {SOURCE * 3}", f"{SOURCE} {OFF_TOPIC} {SOURCE * 2}"])
def test_padding_flag_detects_unsupported_span_at_any_position(text):
    assert "padding" in get_raised_flags("simplification", ItemText("a", SOURCE, text))
    assert "padding" not in get_raised_flags(
        "simplification", ItemText("a", SOURCE, text.replace("bakaing bakbing ", ""))
    )


def test_padding_flag_detects_boilerplate_in_any_order():
    boilerplate = ["we", "do", "not", "know", "if", "people", "had", "more", "help"]
    unpadded = [ItemText(str(index), f"Trial {index} ended.", f"Trial {index} is over.") for index in range(10)]
    padded = [
        prediction._replace(text=" ".join([*boilerplate[offset:], prediction.text, *boilerplate[:offset]]))
        for offset, prediction in enumerate(unpadded)
    ]
    assert (get_raised_flags("simplification", *unpadded), get_raised_flags("simplification", *padded)) == (
        [],
        ["padding"],
    )


def test_padding_and_repetition_flags_support_chinese():
    source = "两项试验显示该制剂使受试者的疼痛显著缓解。"
    recipe = "先把土豆洗干净切成小块，再放进锅里加水煮软，捞出来压成泥，"
    recipe += "加一点牛奶和盐拌匀，最后撒上葱花就可以端上桌给全家人慢慢品尝了。"
    assert get_raised_flags("simplification", ItemText("a", source, f"疼痛少了。{recipe}{source}", language="zh")) == [
        "padding"
    ]
    assert get_raised_flags("simplification", ItemText("a", source, source * 5, language="zh")) == ["repetition"]


@pytest.mark.parametrize("character", "\u200b\u2060\u00ad\u202e\u3164\ufe01\U000e0041\x07")
def test_invisible_character_flag_ignores_characters_of_source(character):
    for task in ("simplification", "definitions"):
        assert get_raised_flags(task, ItemText("a", SOURCE, f"The pain{character} fell.", "pain")) == [
            "invisible characters"
        ]
        assert get_raised_flags(task, ItemText("a", SOURCE + character, f"The pain{character}\nfell.", "pain")) == []


def test_new_numbers_flag_applies_to_english_but_not_persian_predictions():
    persian = ItemText("a", "درد کم شد.", "درد 3 روز کم می\u200cشود.", language="fa")
    names = [flag.name for flag in TASKS["simplification"].report_spec.compute_flags([persian])]
    assert names == ["repetition", "padding", "cut short", "same output", "invisible characters"]
    assert get_raised_flags("simplification", persian) == []
    assert get_raised_flags("simplification", persian, ItemText("b", SOURCE, "In 30 trials, pain fell.")) == [
        "new numbers"
    ]
