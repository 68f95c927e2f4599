"""Words: text normalisation, pronunciations, letter-to-sound, n-grams and grammars."""
