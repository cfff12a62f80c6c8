"""Helpers and simulated plants for the end-to-end tests and the Python benchmarks."""
