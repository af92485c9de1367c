"""Building the files of a bundle from the organiser's settings and data."""
