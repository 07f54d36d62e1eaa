"""The HTML page of `ingp replay --report`: inline SVG, and no script."""
