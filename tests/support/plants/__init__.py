"""Simulated plants, with reference solutions where tests compare costs."""
