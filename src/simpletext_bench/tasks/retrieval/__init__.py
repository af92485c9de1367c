"""The task that retrieves scientific abstracts for a query."""
