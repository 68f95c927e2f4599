"""Models and search: arrays in, arrays out. Reads no files and prints nothing."""
