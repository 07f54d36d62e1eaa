"""Models that are fitted once, with scikit-learn's conventions. See docs/paper.md."""
