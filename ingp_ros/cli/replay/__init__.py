"""`ingp replay`: the node's own pipeline, run over logs."""
