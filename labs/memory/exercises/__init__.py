"""Ways to count bytes: one exercise to a file."""
