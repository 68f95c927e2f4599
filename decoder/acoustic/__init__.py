"""The acoustic model: GMMs, transitions, state tying and transforms, with their training."""
