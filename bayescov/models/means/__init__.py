"""Priors on the means. Each integrates out, so one precision sampler serves them all."""
