import re
from collections import Counter

import pytest

from simpletext_bench import InputError, baseline, load_collection, score, validate
from simpletext_bench.baselines.plan_and_edit.dependencies import compute_dependency_closure, find_sentence_dependencies
from simpletext_bench.baselines.plan_and_edit.rules import (
    remove_leading_connective,
    remove_statistics,
    split_clauses,
)
from simpletext_bench.baselines.plan_and_edit.substitutions import substitute_plain_words
from tests.helpers import DEMO_DATA


def create_collection(texts, references=None):
    sources = [{"pair_id": pair_id, "complex": text} for pair_id, text in texts.items()]
    summaries = references and {pair_id: {"simple_auto": text} for pair_id, text in references.items()}
    return load_collection(task="simplification", sources=sources, references=summaries)


@pytest.fixture(scope="module")
def unaligned_train():
    drugs = ["aspirin", "zinc", "iron", "honey", "ginger", "rest"]
    return create_collection(
        {drug: f"Trials of {drug} gave good results. Heterogeneity was substantial." for drug in drugs},
        {drug: f"Studies of {drug} gave good results." for drug in drugs},
    )


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Pain fell (risk ratio (RR) 0.5, 95% CI 0.3 to 0.8).", "Pain fell."),
        ("Pain fell [n = 12] in a week (two trials, 1,200 women).", "Pain fell in a week."),
        ("Tea helps (RR 0.5; 2 trials; very low-certainty evidence).", "Tea helps (very low-certainty evidence)."),
        ("Tea helps (MD 2 days, 95% CI 1 to 3, 80 adults, GRADE: low).", "Tea helps (GRADE: low)."),
        ("Pain fell (P = 0.4; not significant).", "Pain fell (not significant)."),
        ("Falls were rarer (3% versus 9%; P < 0.01).", "Falls were rarer (3% versus 9%)."),
        ("Tea may not help (RR 0.9, 95% CI 0.5 to 1.6).", "Tea may not help."),
    ],
)
def test_remove_statistics_preserves_certainty_negations_and_comparisons(sentence, expected):
    assert remove_statistics(sentence) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "Blood sugar (HbA1c) fell after it (COVID-19).",
        "An open bracket (12 stays.",
        "Tea made no difference (risk ratio 1.52 (95% CI 0.9 to 2.4).",
        "Tea made no difference [risk ratio 1.52 (95% CI 0.9 to 2.4).",
        "Tea made no difference (95% CI 0.9 to 2.4); RR 1.52).",
        "A low dose (5 mg a day) helps children (aged 2 to 5).",
        "Tea halved falls (RR 0.5, 95% CI 0.2 to 1.3).",
        "Pain fell (MD \N{MINUS SIGN}2, 95% CI \N{MINUS SIGN}5 to 1).",
        "Groups differed (RR 0.5 favouring tea, 95% CI 0.3 to 0.8).",
    ],
)
def test_remove_statistics_keeps_essential_or_unbalanced_brackets(sentence):
    assert remove_statistics(sentence) == sentence


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("We included six trials involving 120 participants.", "We found six studies with 120 people."),
        ("120 participants were included.", "120 people were included."),
        ("Patients with renal failure had adverse effects.", "People with kidney failure had side effects."),
        ("There is insufficient evidence.", "There is not enough evidence."),
        ("We included 120 women.", None),
        ("The majority of the people left.", None),
        ("Tea versus coffee had no adverse effects on sleep.", None),
        ("The dose was insufficient, which may mean harm.", None),
        ("Patients and nurses found no RCTs of a trial of labour.", None),
    ],
)
def test_substitute_plain_words_replaces_jargon_only_in_matching_context(sentence, expected):
    assert substitute_plain_words(sentence, sentence) == (expected or sentence)


def test_substitute_plain_words_keeps_word_trials_if_document_mentions_cohort_studies():
    assert (
        substitute_plain_words("Two trials agree.", "Two trials agree. Six cohort studies do not.")
        == "Two trials agree."
    )


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Tea may help; however, the trials were small.", "Tea may help. However, the trials were small."),
        ("Tea is safe, but it is bitter; we do not know why.", "Tea is safe. But it is bitter. We do not know why."),
        ("We do not know whether tea is safe, and the dose is right.", None),
        ("Harms were a rash; the flu; and the loss of hair.", None),
        ("Tea is safe (one trial was small; the other was not).", None),
        ("The following harms were seen, but no difference was found: rash; flu.", None),
        ("Two harms were seen; however, none was severe: rash and flu.", None),
        ("The following harms were seen, but they were mild.", None),
        ("Tea is safe, but the ratio was 1:2.", "Tea is safe. But the ratio was 1:2."),
    ],
)
def test_split_clauses_splits_only_independent_clauses(sentence, expected):
    assert split_clauses(sentence) == (expected or sentence)


def test_remove_leading_connective_removes_only_additive_words():
    assert remove_leading_connective("Moreover, tea is cheap.") == "Tea is cheap."
    assert remove_leading_connective("However, tea is dear.") == "However, tea is dear."


@pytest.mark.parametrize(
    ("sentences", "selected_index", "expected_indices"),
    [
        (["Tea is old.", "We found six trials.", "Two of them were small."], 2, {1, 2}),
        (["We found six trials.", "Tea is old.", "These studies were small."], 2, {0, 2}),
        (["Falls were rarer.", "This may be chance.", "Therefore we wait."], 2, {0, 1, 2}),
        (["We tested green tea (GT).", "Tea is old.", "GT eased pain."], 2, {0, 2}),
        (["Tea eased pain.", "However, many people left.", "Tea is old."], 0, {0, 1}),
        (["Tea eased pain.", "Tea is old.", "The certainty of the evidence was very low."], 0, {0, 2}),
        (["Tea eased pain.", "Milk did too.", "We rated this evidence as low certainty."], 0, {0}),
        (["Tea is old.", "This review found no harm."], 1, {1}),
        (["Tea is old.", "It is unclear whether tea helps."], 1, {1}),
        (["Tea eased pain (risk ratio 1.52.", "95% CI 1.1 to 2.4).", "Tea is old."], 0, {0, 1}),
        (["Tea eased pain (risk ratio 1.52.", "95% CI 1.1 to 2.4).", "Tea is old."], 1, {0, 1}),
    ],
)
def test_dependency_closure_includes_antecedents_and_qualifications(sentences, selected_index, expected_indices):
    assert compute_dependency_closure({selected_index}, find_sentence_dependencies(sentences)) == expected_indices


def test_plan_and_edit_keeps_sentence_that_retained_sentence_depends_on(unaligned_train):
    text = "Heterogeneity was substantial. However, tea gave good results (P = 0.01; low-certainty evidence)."
    run = baseline("plan-and-edit", create_collection({"new": text}), unaligned_train, threshold=1)
    assert run[0]["prediction"] == text.replace("P = 0.01; ", "")


def test_plan_and_edit_rejects_other_languages(unaligned_train):
    target = load_collection(
        task="simplification", sources=[{"pair_id": "a", "complex": "El té ayuda."}], language="es"
    )
    with pytest.raises(InputError, match="only English"):
        baseline("plan-and-edit", target, unaligned_train)


def test_planner_trains_on_unaligned_documents(unaligned_train):
    target = create_collection({"new": "Trials of tea gave good results (P = 0.01). Heterogeneity was substantial."})
    assert baseline("plan-and-edit", target, unaligned_train)[0]["prediction"] == "Trials of tea gave good results."
    assert baseline("plan-and-edit", target, unaligned_train, threshold=0)[0]["prediction"].endswith("substantial.")


def test_plan_and_edit_retains_at_least_one_sentence(unaligned_train):
    target = create_collection({"a": "Heterogeneity was substantial again.", "b": "(12 trials)", "c": ""})
    run = baseline("plan-and-edit", target, unaligned_train, threshold=1)
    assert [row["prediction"] for row in run] == ["Heterogeneity was substantial again.", "(12 studies)", ""]


def test_planner_retains_everything_if_training_data_has_no_deletions():
    train = create_collection({"a": "Tea helps."}, {"a": "Tea helps."})
    assert baseline("plan-and-edit", create_collection({"b": "One. Two."}), train)[0]["prediction"] == "One. Two."


def test_plan_and_edit_predicts_whole_documents_if_sources_mix_sentences_and_documents(unaligned_train):
    sources = [{"pair_id": "a", "sent_id": index, "complex": text} for index, text in enumerate(["One.", "Two."])]
    target = load_collection(task="simplification", sources=[*sources, {"pair_id": "b", "complex": "Three."}])
    run = baseline("plan-and-edit", target, unaligned_train, threshold=0)
    assert [(row.get("sent_id"), row["prediction"]) for row in run] == [(None, "One. Two."), (None, "Three.")]


def test_plan_and_edit_rejects_threshold_above_1(unaligned_train):
    with pytest.raises(InputError, match="from 0 to 1"):
        baseline("plan-and-edit", create_collection({"b": "One."}), unaligned_train, threshold=40)


@pytest.mark.parametrize("split", ["dev", "test"])
def test_plan_and_edit_run_on_demo_data_is_valid(split):
    target = DEMO_DATA / "simplification" / split
    assert validate(baseline("plan-and-edit", target, DEMO_DATA / "simplification/train"), target).coverage == 1


def test_plan_and_edit_reaches_sari_40_lowers_fkgl_and_keeps_qualifiers_on_cochrane_auto(cochrane):
    test, train = (cochrane / "simplification" / split for split in ("test", "train"))
    run = baseline("plan-and-edit", test, train)
    scores = score(run, test).scores
    assert scores["sari"] >= 40
    assert scores["fkgl"] < score(baseline("copy", test), test).scores["fkgl"]
    qualifier_pattern = re.compile(r"\b(?:certainty|very low|no|not|versus|than|may)\b", re.IGNORECASE)
    for row in run:
        if row["prediction"]:
            source_counts = Counter(qualifier_pattern.findall(row["complex"].lower()))
            assert source_counts <= Counter(qualifier_pattern.findall(row["prediction"].lower())), row
