"""Small collections and runs of synthetic words, and a reader for the CSV files of `compare`."""

import csv
import random

from tests.helpers import write_json

WORDS = [f"{first}ar{second}le" for first in "bdfgklmnpr" for second in "bdgkpt"]


def generate_text(*seed, word_count=20):
    return " ".join(random.Random(str(seed)).choices(WORDS, k=word_count))


SOURCES = {f"s{index}": generate_text(index) for index in range(24)}
JUDGED_IDS = list(SOURCES)[:21]
REFERENCES = {
    name: " ".join([*SOURCES[name].split()[:12], "zebrafinch", generate_text(name, word_count=4)])
    for name in JUDGED_IDS
}


def write_collection_files(directory, task, sources, references):
    sources, references = write_json(directory / "s.json", sources), write_json(directory / "r.json", references)
    return ["--task", task, "--sources", sources, "--references", references]


def write_passage_collection(directory, references=REFERENCES):
    sources = [{"snt_id": name, "source_snt": source} for name, source in SOURCES.items()]
    return write_collection_files(directory, "passage-simplification", sources, build_run(references))


def build_run(texts, run_id=None):
    return [{"snt_id": name, "simplified_snt": text, "run_id": run_id} for name, text in texts.items()]


def build_truncated_run(run_id, word_count=12, item_ids=SOURCES):
    return build_run({name: " ".join(SOURCES[name].split()[:word_count]) for name in item_ids}, run_id)


def write_runs(directory, *runs):
    return [write_json(directory / f"runs/{index}.json", run) for index, run in enumerate(runs)]


def read_csv_by_key(path, key_column="run_id"):
    with path.open(encoding="utf-8") as file:
        return {row[key_column]: row for row in csv.DictReader(file)}
