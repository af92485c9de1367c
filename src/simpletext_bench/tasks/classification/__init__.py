"""The task `classification`, which other tasks with one label per text subclass."""
