format: 1
task: error-types
title: Demo simplifications with errors (train)
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
language: en
