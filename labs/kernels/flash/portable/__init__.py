"""Attention in plain Triton. Start with forward.py."""
