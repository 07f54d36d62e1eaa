"""What compiled code is built from: the decorators, vectors, stacks and a symmetric matrix."""
