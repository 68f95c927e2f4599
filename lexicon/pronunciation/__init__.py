"""Words to phones: dictionaries, spelling rules and grapheme-to-phoneme conversion (G2P)."""
