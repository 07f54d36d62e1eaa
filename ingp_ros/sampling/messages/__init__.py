"""Which numbers of a message are meant, and what they stand for."""
