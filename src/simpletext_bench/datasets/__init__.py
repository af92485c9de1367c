"""Collections in memory and on disk, and the project template."""
