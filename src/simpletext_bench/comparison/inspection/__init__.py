"""The inspection page: one self-contained HTML file for error analysis. It holds references, and is only local."""
