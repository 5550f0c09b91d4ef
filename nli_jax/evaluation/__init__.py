"""Scores, benchmarks and tables."""
