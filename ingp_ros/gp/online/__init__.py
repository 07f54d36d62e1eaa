"""The online learner. `model.py` reads as the method; docs/method.md explains it."""
