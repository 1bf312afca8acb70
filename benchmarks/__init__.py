"""Measurements on public tables. See docs/benchmarks.md."""
