format: 1
task: term-spotting
title: Demo sentences with difficult terms (train)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
