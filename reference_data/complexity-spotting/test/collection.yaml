format: 1
task: complexity-spotting
title: Demo sentences with graded terms (test)
language: en
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
