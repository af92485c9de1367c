format: 1
task: classification
title: Demo sentences of abstracts (test)
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
language: en
labels:
- background
- methods
- results
