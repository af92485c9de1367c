format: 1
task: spurious-sentences
title: Demo generated sentences (test-posthoc)
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
language: en
