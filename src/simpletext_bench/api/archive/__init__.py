"""A lab as a citable data set: `builder` writes the archive, and `reproduction` recomputes its official scores."""
