"""Timings and long calibrations. docs/benchmarks.md has the commands and the current figures."""
