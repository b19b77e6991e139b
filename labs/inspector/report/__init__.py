"""Findings as tables, pictures and JSON."""
