"""What the model keeps of the past, and the lag and delay that it finds there."""
