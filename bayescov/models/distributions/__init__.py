"""The PyMC distributions that PyMC lacks."""
