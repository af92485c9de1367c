format: 1
task: abbreviations
title: Demo abbreviations (dev)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
