"""Measures Rookery, two Kafkas and the floor in one run. docs/performance.md gives the method."""
