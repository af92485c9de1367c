format: 1
task: simplification
title: Demo abstracts in English, Spanish and Chinese (dev)
credit: Fictional studies, model-written and model-labelled for simpletext-bench. Not medical advice.
licence: MIT
demo: true
