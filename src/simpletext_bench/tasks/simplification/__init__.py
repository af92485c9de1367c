"""The tasks that simplify documents and passages for lay readers."""
