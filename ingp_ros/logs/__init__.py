"""Bags and CSV files, as the states and commands that the node would have received."""
