"""The saved layout of a trace: writing it, reading it, and migrating old versions."""
