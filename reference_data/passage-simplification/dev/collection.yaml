format: 1
task: passage-simplification
title: Demo passages (dev)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
