"""Samples to models: in the caller's thread, or in one of its own."""
