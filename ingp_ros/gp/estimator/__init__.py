"""scikit-learn's conventions for all our models, without a dependency on it."""
