"""What the commands do, and which of them the data leave open."""
