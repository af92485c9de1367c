"""Human evaluation: sheets for judges, the store of their judgements, and measures of agreement."""
