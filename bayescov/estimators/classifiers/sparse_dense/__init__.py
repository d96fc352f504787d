"""The sparse-and-dense LDA of Wang, Ren and Mai."""
