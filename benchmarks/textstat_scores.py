"""Prints textstat's means for the English keys of `readability`. Arguments: a text file, and NLTK's data directory."""

import json
import statistics
import sys
from pathlib import Path

import nltk
import textstat

_FUNCTIONS = {
    "textstat_fkgl": "flesch_kincaid_grade",
    "textstat_reading_ease": "flesch_reading_ease",
    "dale_chall": "dale_chall_readability_score",
    "coleman_liau": "coleman_liau_index",
    "smog": "smog_index",
    "ari": "automated_readability_index",
    "gunning_fog": "gunning_fog",
    "lix": "lix",
}

nltk.data.path.insert(0, sys.argv[2])
texts = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
# All functions are applied to one text before the next, so that textstat's caches take effect.
rows = [{key: getattr(textstat, name)(text) for key, name in _FUNCTIONS.items()} for text in texts]
print(json.dumps({key: statistics.fmean(row[key] for row in rows) for key in _FUNCTIONS}))
