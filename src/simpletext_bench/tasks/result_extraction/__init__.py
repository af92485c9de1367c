"""Result extraction: SimpleText 2024 Task 4, and SOTA-IR in 2027."""
