"""The comparison of many runs: ranking, significance tests, and the tables, plots and reports that show them."""
