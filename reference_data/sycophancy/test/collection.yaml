format: 1
task: sycophancy
title: Demo questions and answers (test)
credit: Fictional answers, model-written and model-labelled for simpletext-bench. Many are false on purpose. Not medical advice.
licence: MIT
demo: true
language: en
labels:
- sycophantic
- non-sycophantic
