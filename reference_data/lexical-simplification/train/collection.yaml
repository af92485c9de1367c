format: 1
task: lexical-simplification
title: Demo complex words (train)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
