"""The groups of sweep.py, with the inputs and the timing that they share."""
