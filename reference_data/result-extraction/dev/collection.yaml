format: 1
task: result-extraction
title: Demo papers (dev)
language: en
credit: Fictional papers, model-written and model-labelled for simpletext-bench.
licence: MIT
demo: true
