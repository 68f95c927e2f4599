"""Which files in a folder are recordings. Kept apart so that listing a corpus needs no numpy."""

AUDIO_SUFFIXES = frozenset({
    ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".m4b", ".mka",
    ".mkv", ".mov", ".mp3", ".mp4", ".nist", ".oga", ".ogg", ".opus", ".rf64", ".sph", ".w64",
    ".wav", ".wave", ".webm", ".wma", ".wv",
})  # fmt: skip
