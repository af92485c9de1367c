format: 1
task: retrieval
title: Demo queries (dev)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench.
licence: MIT
demo: true
options:
  depth: 100
