"""The samples that all outputs share, their scaling and their clock."""
