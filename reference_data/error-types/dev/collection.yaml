format: 1
task: error-types
title: Demo simplifications with errors (dev)
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
language: en
