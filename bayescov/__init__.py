"""Bayesian inference on covariance matrices, checked against Bernstein-von Mises theory."""

import lazy_loader

# Names are listed in __init__.pyi and load on first use, so a call imports only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
