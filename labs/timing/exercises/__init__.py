"""Misleading benchmarks to repair: one exercise to a file."""
