"""Whether a message means what its type says, judged by how its own numbers move."""
