"""The trivial baselines, whose best score is the floor in reports. There is one module per family of tasks.

The source code of a task's first trivial baseline becomes the starting kit's baseline.py. That function may therefore
use only `re` and `Row`, even where this duplicates a constant or a helper.
"""
