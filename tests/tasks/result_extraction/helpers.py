from simpletext_bench import load_collection
from tests.helpers import build_rows

TASK = "result-extraction"
FIELDS = "paper_id task dataset metric score model proposed"
SOURCES = build_rows("paper_id text", ("1234.5670", "We sort seeds."), ("2345.6789", "We prove a theorem."))
REFERENCES = build_rows(
    FIELDS,
    ("1234.5670", "Seed Sorting", "BarleySet", "Accuracy", "91.5"),
    ("1234.5670", "Weed Detection", "FieldBench", "F1", "20.4%"),
    ("2345.6789", "", "", "", ""),
)
PAPER_RESULTS = [
    {"LEADERBOARD": {name.title(): value for name, value in row.items() if name != "paper_id"}}
    for row in REFERENCES[:2]
]


def create_collection(references=REFERENCES, sources=SOURCES):
    return load_collection(task=TASK, sources=sources, references=references)


def build_score_rows(*scores):
    """Return rows of the first paper that differ only in their score."""
    return [REFERENCES[0] | {"score": value} for value in scores]


def build_layout(*texts, file_name="annotations.json"):
    """Return the files of the 2024 layout, given the text for each of `SOURCES`."""
    return {f"{row['paper_id']}/{file_name}": text.encode() for row, text in zip(SOURCES, texts, strict=False)}
