"""Rows, their statistics, and the parameters of a model."""
