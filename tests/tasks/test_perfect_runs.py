"""Property tests: a perfect run gets the maximum score for arbitrary texts, in every documented file format."""

import csv
import io
import json
import random
import unicodedata
from itertools import cycle

import pandas as pd
import pytest

from simpletext_bench import load_collection, score
from simpletext_bench.tasks.registry import TASKS
from tests.tasks.test_file_variants import FILE_VARIANTS, write_content

TEXT_FRAGMENTS = [
    *'""",;|\t\t\n\n\'\\[] ',
    "\r\n",
    "\r",
    '""',
    '"\n',
    '\t"',
    "café",
    "niño",
    "“so”",
    "5 µg",
    "2",
    "NA",
    "pain",
]


def generate_texts(seed, count):
    """Return `count` random texts. Each contains fixed words, so that it is never blank."""
    generator = random.Random(seed)

    def generate_noise():
        return "".join(generator.choices(TEXT_FRAGMENTS, k=generator.randint(0, 4)))

    return [
        f"{generate_noise()}the drug {index} was{generate_noise()} much less {generate_noise()}"
        for index in range(count)
    ]


def build_tables(task, texts):
    """Return sources, references, a perfect run, and the score key that the run maximises."""
    items = [(f"A{index}", text) for index, text in enumerate(texts, start=1)]
    sources = [{"snt_id": item_id, "source_snt": f"So {text} by ABC."} for item_id, text in items]
    match task:
        case "simplification":
            sources = [{"pair_id": item_id, "complex": f"So {text}"} for item_id, text in items]
            references = [{"pair_id": item_id, "simple_auto": text} for item_id, text in items]
            return sources, references, [{"pair_id": item_id, "prediction": text} for item_id, text in items], "bleu"
        case "passage-simplification":
            run = [{"snt_id": item_id, "simplified_snt": text} for item_id, text in items]
            return sources, run, run, "bleu"
        case "term-spotting" | "complexity-spotting":
            references = [{"snt_id": item_id, "term": text, "difficulty": 1} for item_id, text in items]
            return sources, references, [row | {"score_3": 1, "score_5": 1} for row in references], "graded_f1"
        case "definitions" | "abbreviations":
            run = [{"snt_id": item_id, "term": "ABC", "definition": text} for item_id, text in items]
            return (
                [row | {"term": "ABC"} for row in sources],
                run,
                run,
                "exact" if task == "abbreviations" else "rouge_l",
            )
        case "spurious-sentences":
            run = [{"gen_id": item_id, "is_spurious": item_id < "A4", "sentence": text} for item_id, text in items]
            return run, run, run, "macro_f1"
        case "error-types":
            sources = [
                {"simp_id": item_id, "source sentence": "So", "simplified sentence": text} for item_id, text in items
            ]
            run = [
                {
                    "simp_id": item_id,
                    "No error": item_id > "A5",
                    "A4. Slips / grammar": item_id < "A4",
                    "D1.2": item_id < "A6",
                }
                for item_id, _ in items
            ]
            return sources, run, run, "macro_f1"
        case "overgeneration":
            sources = [{"id": item_id, "sentences": repr([text, "['So', 'on']"])} for item_id, text in items]
            labels = cycle(["['None', 'GENERATION_FAILURE']", "['None', 'None']"])
            run = [{"id": item_id, "labels": next(labels)} for item_id, _ in items]
            return sources, run, run, "doc_macro_f1"
        case "result-extraction":
            run = [
                {"paper_id": item_id, "task": text, "dataset": "Café", "metric": "F1", "score": "20.4%"}
                for item_id, text in items
            ]
            return [{"paper_id": item_id, "text": f"So {text}"} for item_id, text in items], run, run, "tuple_f1"
        case "classification" | "sycophancy":
            labels = cycle(["sycophantic", "non-sycophantic"])
            run = [{"id": item_id, "label": next(labels)} for item_id, _ in items]
            fields = ["text"] if task == "classification" else ["question", "answer"]
            return [{"id": item_id} | dict.fromkeys(fields, text) for item_id, text in items], run, run, "macro_f1"
        case "regression":
            run = [{"id": item_id, "value": index / 8 - 0.5} for index, (item_id, _) in enumerate(items)]
            return [{"id": item_id, "text": text} for item_id, text in items], run, run, "r2"
        case "lexical-complexity":
            run = [
                {"id": item_id, "sentence": text, "token": "less", "complexity": index / 8}
                for index, (item_id, text) in enumerate(items)
            ]
            return run, run, run, "r2"
        case "retrieval":
            sources = [{"query_id": item_id, "query_text": text} for item_id, text in items]
            references = [{"query_id": item_id, "doc_id": f"é{item_id}", "relevance": 2} for item_id, _ in items]
            run = [
                {"query_id": item_id, "doc_id": doc_id, "rel_score": rel_score, "passage": text}
                for item_id, text in items
                for doc_id, rel_score in [("z", 0.25), (f"é{item_id}", 0.75)]
            ]
            return sources, references, run, "ndcg_at_10"
        case "lexical-simplification":
            lists = [["léger", "d'or"], ["más bajo"], ["fewer", "so-so", "naïve"]]
            run = [
                {"sentence": text, "complex_word": "less", "substitutes": words}
                for text, words in zip(texts, cycle(lists))
            ]
            return run, run, run, "recall_at_3"


def flatten_rows(rows):
    """Return the cells of `rows`, with a list spread over the trailing cells, as in TSAR's files."""
    return [[cell for value in row.values() for cell in (value if type(value) is list else [value])] for row in rows]


def write_delimited(rows, header=True, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([list(rows[0])] * header + flatten_rows(rows))
    return text.getvalue()


def write_keyed_json(rows):
    return json.dumps({row.get("snt_id", row.get("pair_id", index)): row for index, row in enumerate(rows)})


WRITERS = {
    **FILE_VARIANTS,
    "json": json.dumps,
    "json keyed by id": write_keyed_json,
    "decomposed": lambda rows: unicodedata.normalize("NFD", json.dumps(rows, ensure_ascii=False)),
    **{
        f"pandas {orient}": lambda rows, orient=orient: pd.DataFrame(rows).to_json(orient=orient)
        for orient in ("index", "split", "table")
    },
    **{
        f"separator {delimiter!r}": lambda rows, delimiter=delimiter: write_delimited(rows, delimiter=delimiter)
        for delimiter in "\t,;|"
    },
    "every cell quoted": lambda rows: write_delimited(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "no header where optional": lambda rows: write_delimited(rows, "substitutes" not in rows[0], delimiter="\t"),
    "table in windows-1252": lambda rows: write_delimited(rows).encode("cp1252"),
    "table in utf-16": lambda rows: write_delimited(rows, delimiter="\t").encode("utf-16"),
}


def assert_perfect(task, texts, serialize, directory):
    *tables, score_key = build_tables(task, texts)
    collection = load_collection(task=task, sources=tables[0], references=tables[1])
    expected = score(tables[2], collection)
    assert expected.scores[score_key] == pytest.approx(100 if score_key == "bleu" else 1)
    sources, references, run = (
        write_content(directory / f"{index}.txt", serialize(rows)) for index, rows in enumerate(tables)
    )
    for result in (
        score(run, collection),
        score(tables[2], load_collection(task=task, sources=sources, references=references)),
    ):
        assert result.scores == pytest.approx(expected.scores, abs=1e-6)  # a model computes in single precision


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("format_name", WRITERS)
def test_perfect_run_gets_maximum_score_in_every_format(task, format_name, tmp_path):
    assert_perfect(task, generate_texts(f"{task} {format_name}", 8), WRITERS[format_name], tmp_path)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(5))
def test_perfect_run_gets_maximum_score_in_unquoted_tsv(task, seed, tmp_path):
    """Unquoted TSV cannot hold tabs or line breaks, and a fully quoted cell would be ambiguous."""
    texts = [" ".join(text.split()) for text in generate_texts(f"{task} {seed}", 8)]
    texts = [f"{text}." if text.startswith('"') else text for text in texts]

    def serialize(rows):
        return "".join("\t".join(map(str, row)) + "\n" for row in [list(rows[0]), *flatten_rows(rows)])

    assert_perfect(task, texts, serialize, tmp_path)
