"""Fuzzing of sonde's own parsers. `./dev fuzz` runs it at length, and the tests briefly."""
