format: 1
task: regression
title: Demo reading grades (test)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
