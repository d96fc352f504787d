"""Figures, on any of ArviZ's backends."""
