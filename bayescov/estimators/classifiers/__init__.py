"""scikit-learn classifiers. They import PyMC only when asked for a model."""
