"""What is saved, and the archive that holds it."""
