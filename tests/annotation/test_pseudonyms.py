import json

from simpletext_bench.annotation.pseudonyms import pseudonymize_judgements
from simpletext_bench.annotation.ratings import compute_mean_ratings
from simpletext_bench.annotation.store import JudgementStore
from simpletext_bench.datasets.storage import open_collection
from tests.helpers import read_json, write_json


def test_pseudonyms_remove_names_and_keep_ratings(passages):
    with (passages / "collection.yaml").open("a") as file:
        file.write("judging: {aspects: [meaning, {name: comment, scale: text}]}\n")
    subject = {"snt_id": read_json(passages / "sources.json")[0]["snt_id"], "output": "Short."}
    rows = [
        subject | {"judge": "Zoe", "meaning": 1, "sheet": "pool-zoe.csv 1f", "comment": "Ask Quentin", "by": "Zoe"},
        subject | {"judge": "ZOE", "meaning": 2, "sheet": "zoe-2.csv 2e"},
        subject | {"Judge": "Quentin", "meaning": 5},
        subject | {"output": "Other.", "judge": "Quentin", "meaning": 5},
        subject | {"output": "Other.", "judge": "Adjudicator", "meaning": 3, "sheet": "xavier.csv 3d"},
    ]
    write_json(passages / "judgements.json", rows)
    expected = compute_mean_ratings(JudgementStore(open_collection(passages)))

    public_rows = pseudonymize_judgements(open_collection(passages))

    assert [row["judge"] for row in public_rows] == ["judge-1", "judge-1", "judge-2", "judge-2", "adjudicator"]
    assert not any(name in json.dumps(public_rows).lower() for name in ("zoe", "quentin", "xavier"))
    write_json(passages / "judgements.json", public_rows)
    assert compute_mean_ratings(JudgementStore(open_collection(passages))) == expected
    assert [ratings["meaning"] for ratings in expected.values()] == [3.5, 3]


def test_pseudonyms_are_empty_without_judgements(passages):
    assert pseudonymize_judgements(open_collection(passages)) == []
