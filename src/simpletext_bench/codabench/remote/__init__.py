"""Workflows on a Codabench server: create and update a competition, and submit, collect and rescore runs."""
