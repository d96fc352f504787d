"""The posterior of a functional beside its normal approximation, and how far to trust each."""
