"""How well the model did, beside "no change" and linear models."""
