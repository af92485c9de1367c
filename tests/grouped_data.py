"""Simplification collections whose items have a further field `band`, and runs for them."""

import random

from simpletext_bench.datasets.storage import create_collection

SENTENCE = "the drug cut pain in most of those who took it for a week and few felt sick"


def create_grouped_collection(values, table="source", languages=None, seed="", **settings):
    """Return a collection with one item for each of `values`. `table` is the table that has the field."""
    generator, sources, references = random.Random(seed), [], []
    for index, value in enumerate(values):
        words = generator.sample(SENTENCE.split(), 10)
        sources.append({"snt_id": f"s{index}", "source_snt": " ".join(words)})
        references.append({"snt_id": f"s{index}", "simplified_snt": " ".join(words[:6])})
        (sources if table == "source" else references)[-1]["band"] = value
    settings = {f"{table}_fields": ["band"], "group_by": "band", "metrics": ["sari", "bleu"], **settings}
    if languages:  # only documents have a language of their own
        sources = [
            {"pair_id": row["snt_id"], "complex": row["source_snt"], "band": row["band"], "language": language}
            for row, language in zip(sources, languages, strict=True)
        ]
        references = [{"pair_id": row["snt_id"], "simple_auto": row["simplified_snt"]} for row in references]
        return create_collection("simplification", {"source": sources, "reference": references}, **settings)
    return create_collection("passage-simplification", {"source": sources, "reference": references}, **settings)


def create_truncating_run(collection, word_count=5, indices=None, run_id="team_task_cut"):
    """Return a run with the first `word_count` words of the sources at `indices`, by default of all."""
    return [
        {"run_id": run_id, "snt_id": snt_id, "simplified_snt": " ".join(text.split()[:word_count])}
        for index, (snt_id, text) in enumerate(collection.source_texts.items())
        if indices is None or index in indices
    ]


def repeat_values(**counts):
    return [value for value, count in counts.items() for _ in range(count)]
