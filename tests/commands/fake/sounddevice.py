"""Stands in for sounddevice. A stream gives the next file of $MICROPHONE at once, then silence."""

import os
import threading

import numpy as np
import soundfile

_FAULT = os.environ.get("MICROPHONE_FAULT")
if _FAULT == "extra":
    raise ImportError("No module named 'sounddevice'")
if _FAULT == "library":
    raise OSError("PortAudio library not found")
_FILES = iter(os.environ.get("MICROPHONE", "").split(os.pathsep))


class PortAudioError(Exception):
    pass


def query_devices(device, kind):
    if _FAULT == "device":
        raise PortAudioError("Error querying device -1")
    if device not in (None, 3):
        raise ValueError(f"No {kind} device matching {device!r}")
    return {"default_samplerate": 44100.0}


class InputStream:
    def __init__(self, *, device, samplerate, channels, dtype, callback):
        if _FAULT == "busy":
            raise PortAudioError("Device unavailable")
        self._samples, rate = soundfile.read(next(_FILES), dtype=dtype, always_2d=True)
        assert (rate, self._samples.shape[1]) == (samplerate, channels)
        self._callback, self._closed = callback, threading.Event()

    def start(self):
        buffer = np.zeros((1024, 1), np.float32)  # PortAudio reuses its buffer too.
        for first in range(0, len(self._samples) - len(buffer), len(buffer)):
            buffer[:] = self._samples[first : first + len(buffer)]
            self._callback(buffer, len(buffer), None, "")
        threading.Thread(target=self._play_silence).start()

    def close(self):
        self._closed.set()

    def _play_silence(self):
        while not self._closed.wait(0.02):
            self._callback(np.zeros((1024, 1), np.float32), 1024, None, "")
