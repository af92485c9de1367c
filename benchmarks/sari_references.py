"""Prints a reference tool's score of a run.

Usage: sari_references.py VARIANT TOOL_PATH PREDICTIONS SOURCES REFERENCES...
"""

import sys
from pathlib import Path
from runpy import run_path
from statistics import fmean

variant, tool_path, *paths = sys.argv[1:]
predictions, sources, *references = (Path(path).read_text(encoding="utf-8").splitlines() for path in paths)
if variant.startswith("easse"):
    from easse.sari import corpus_sari

    switches = {"use_f1_for_deletion": False, "use_paper_version": variant == "easse_paper"}
    print(corpus_sari(sources, predictions, references, **switches))
else:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    tokenize = Tokenizer13a()  # type: ignore[no-untyped-call]
    rows = [[tokenize(text.lower()) for text in row] for row in zip(sources, predictions, *references, strict=True)]
    if variant == "xu":
        compute_sari = run_path(tool_path)["SARIsent"]
        print(100 * fmean(compute_sari(source, prediction, texts) for source, prediction, *texts in rows))
    else:
        import nltk

        # An untrained Punkt needs no download, and loads faster than NLTK's English model.
        nltk.sent_tokenize = nltk.PunktSentenceTokenizer().tokenize
        compute_d_sari = run_path(tool_path)["D_SARIsent"]
        print(100 * fmean(compute_d_sari(source, prediction, texts)[0] for source, prediction, *texts in rows))
