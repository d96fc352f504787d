"""Priors, and the PyMC models that they make with data."""
