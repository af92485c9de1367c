"""The pipeline from a run to its scores, for any task: read, validate, align, compute statistics and aggregate."""
