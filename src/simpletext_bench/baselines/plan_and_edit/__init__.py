"""The `plan-and-edit` baseline for English document simplification."""
