"""Results and task declarations as terminal text, Markdown and HTML."""
