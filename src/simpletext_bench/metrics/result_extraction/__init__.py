"""The measures of result extraction: whole tuples, their elements, and the columns of SimpleText 2024."""
