"""Telling a change of the dynamics from outliers, and responding to it."""
