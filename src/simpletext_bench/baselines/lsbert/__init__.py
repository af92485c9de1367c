"""The `lsbert` baseline for lexical simplification."""
