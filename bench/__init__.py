"""Measures sonde beside perf. Every figure is a ratio between the two in one run."""
