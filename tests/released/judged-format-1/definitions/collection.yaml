format: 1
task: definitions
title: Model-written and model-labelled
language: en
