"""Baseline systems that generate runs. No baseline has access to the references of its target collection."""
