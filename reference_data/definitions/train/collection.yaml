format: 1
task: definitions
title: Demo terms to explain (train)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
