"""Gaussian-process regression, with no idea of robots."""
