"""Speech recognition as a network service, in the protocols of Wyoming and of vosk-server."""
