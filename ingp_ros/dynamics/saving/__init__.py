"""What a model file holds, and who may replace it."""
