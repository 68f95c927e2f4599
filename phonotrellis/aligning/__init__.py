"""Times for the words and phones of known text."""
