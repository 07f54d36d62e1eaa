"""Where the blimp should be."""
