format: 1
task: lexical-complexity
title: Demo word complexities (dev)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
