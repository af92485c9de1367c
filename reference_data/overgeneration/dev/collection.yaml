format: 1
task: overgeneration
title: Demo generated documents (dev)
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
language: en
