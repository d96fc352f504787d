"""Users' tables, labels and options in, and the checks on them."""
