"""Files and pipes to samples: containers, WAV, channels and resampling."""
