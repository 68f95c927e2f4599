"""Phone models: mixtures, state tying, transforms, their statistics and updates."""
