"""Faults on real processes under real clients, and a checker of what those clients saw."""
