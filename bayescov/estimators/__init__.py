"""What has the interface of scikit-learn, and imports no PyMC."""
