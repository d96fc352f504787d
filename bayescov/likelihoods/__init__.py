"""How rows are observed."""
