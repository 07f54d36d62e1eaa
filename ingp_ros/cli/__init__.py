"""The `ingp` command."""
