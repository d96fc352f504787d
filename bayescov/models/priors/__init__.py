"""Priors on the precision matrix, one a file. They import PyMC only to add their variable."""
