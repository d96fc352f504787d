"""Simulation studies of the intervals."""
