"""The `Metric` base class, the item types that metrics score, and one module for each built-in metric."""
