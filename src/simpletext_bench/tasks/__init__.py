"""The shared tasks: their schemas, the alignment of runs with sources, and their report and annotation specs.

This module imports nothing, so that loading one task does not load the others. Look tasks up in `registry.TASKS`.
"""
