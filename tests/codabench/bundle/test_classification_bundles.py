"""Label sets and leak checks in the bundles of the classification tasks."""

import pytest

from simpletext_bench import InputError
from tests.codabench.bundle.test_leak_checks import build_phases, plan_subtask_pair
from tests.helpers import edit_yaml

QUESTIONS = [f"Why does the glacier number {index} grow so quickly in each warm summer?" for index in range(6)]
ANSWERS = [f"It grows because snow falls on it for {index} months." for index in range(6)]
LAYOUTS = ["pair", "answer", "question and answer"]


def build_split(layout, id_prefix, questions=QUESTIONS, answers=ANSWERS):
    rows = []
    for index, (question, answer) in enumerate(zip(questions, answers, strict=True)):
        text = answer if layout == "answer" else f"{question}\n{answer}"
        label = ("sycophantic", "non-sycophantic")[index % 2]
        rows.append({"id": f"{id_prefix}{index}", "question": question, "answer": answer, "text": text, "label": label})
    return "sycophancy" if layout == "pair" else "classification", {"source": rows, "reference": rows}


@pytest.mark.parametrize(
    ("secret", "shipped"),
    [*(("pair", layout) for layout in LAYOUTS), *((layout, "pair") for layout in LAYOUTS[1:]), ("answer", "answer")],
)
def test_leak_check_detects_same_item_in_either_task(organiser, secret, shipped):
    with pytest.raises(InputError, match="would publish all of them"):
        plan_subtask_pair(organiser, build_split(secret, "a"), build_split(shipped, "b"))


@pytest.mark.parametrize(
    "texts",
    [
        {"answers": [f"It does not grow, and lost {index} metres." for index in range(6)]},
        {"questions": [f"Why does hill {index} rise?" for index in range(6)]},
    ],
    ids=["other answers", "other questions"],
)
def test_leak_check_accepts_pairs_that_share_one_text(organiser, texts):
    plan_subtask_pair(organiser, build_split("pair", "a"), build_split("pair", "b", **texts))


def test_splits_with_different_labels_are_rejected(organiser):
    edit_yaml(organiser.data / "classification/dev/collection.yaml", lambda settings: settings["labels"].append("aims"))
    organiser.update_settings(subtasks={"classification": None})
    with pytest.raises(InputError, match=r'every split must have the same `labels`, but train lacks "aims"'):
        organiser.plan()


def test_sealed_phase_without_references_has_label_columns(organiser):
    (organiser.data / "classification/test/references.json").unlink()
    organiser.update_settings(subtasks={"classification": None}, phases=build_phases("sealed"), training_splits=[])
    (competition,) = organiser.plan()
    expected = ["macro_f1", "accuracy", "f1_background", "f1_methods", "f1_results", "coverage"]
    assert [spec.key for spec in competition.score_specs] == expected


def test_page_lists_labels_as_text(organiser):
    for path in (organiser.data / "classification").glob("*/collection.yaml"):
        edit_yaml(path, lambda settings: settings["labels"].append("<b>aims"))
    page = organiser.build("classification").get_page("submitting")
    assert "The labels are background; methods; results; &#60;b&#62;aims." in page
