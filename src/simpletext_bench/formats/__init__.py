"""Readers that turn files, archives and in-memory tables into validated records, and the matching writers."""
