format: 1
task: term-spotting
title: Model-written and model-labelled
language: en
