"""Importers that download public data sets and convert them to collections."""
