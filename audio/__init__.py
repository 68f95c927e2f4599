"""Files to frames: reading, resampling, MFCCs, normalisation and finding speech."""
