"""A typical script for scoring definitions, as the speed baseline: python plain_definitions.py RUN REFERENCES"""

import json
import sys
from pathlib import Path
from statistics import fmean

import sacrebleu
from rouge_score.rouge_scorer import RougeScorer
from sentence_transformers import SentenceTransformer

predictions, references = ([row["definition"] for row in json.loads(Path(path).read_bytes())] for path in sys.argv[1:])
model, rouge = SentenceTransformer("sentence-transformers/all-mpnet-base-v2"), RougeScorer(["rougeL"])
print(
    (model.encode(predictions) * model.encode(references)).sum(axis=1).mean(),
    fmean(
        rouge.score(reference, prediction)["rougeL"].fmeasure
        for reference, prediction in zip(references, predictions, strict=True)
    ),
    sacrebleu.corpus_bleu(predictions, [references]).score,
)
