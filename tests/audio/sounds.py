"""Synthetic noises and rooms at 16 kHz, each drawn from a seeded generator."""

import numpy as np
from scipy.signal import fftconvolve, lfilter

RATE = 16000
BANGS = "burst", "clap", "knock", "door"
STEADY = "white", "pink", "brown", "hum"


def in_room(samples, random, seconds=0.4):
    """`samples` with as much reverberation as direct sound."""
    time = np.arange(round(seconds * RATE)) / RATE
    response = random.normal(size=len(time)) * 10 ** (-3 * time / seconds)
    response /= np.linalg.norm(response)
    response[0] += 1
    return fftconvolve(samples, response)[: len(samples)]


def bang(kind, random):
    """0.6 s that begin with a bang whose peak is 1."""
    time = np.arange(round(0.6 * RATE)) / RATE
    hiss = random.normal(size=len(time))
    if kind == "burst":
        sound = hiss * (time < 0.3)
    elif kind == "clap":
        sound = in_room(hiss * np.exp(-time / 0.006), random)
    elif kind == "knock":
        modes = random.uniform([100, 300, 700], [300, 700, 1500])
        sound = np.sin(2 * np.pi * np.outer(time, modes)).sum(axis=1) * np.exp(-time / 0.025)
    else:
        sound = lfilter([1], [1, -0.9], hiss) * np.exp(-time / 0.06)
    return sound / abs(sound).max()


def steady(kind, count, random):
    """`count` samples of stationary noise whose power is 1."""
    if kind == "hum":
        phase = 2 * np.pi * random.choice([50, 60]) * (np.arange(count) / RATE + random.random())
        sound = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6))
    else:
        hertz = np.fft.rfftfreq(2 * count, 1 / RATE).clip(10)
        slope = STEADY.index(kind) / 2
        sound = np.fft.irfft(np.fft.rfft(random.normal(size=2 * count)) / hertz**slope)[:count]
    return sound / sound.std()


def music(count, lowest=220):
    """Plucked notes, four a second."""
    note, time = np.divmod(np.arange(count) / RATE, 0.25)
    hertz = lowest * 2 ** (note * 7 % 24 / 12)
    return (np.sin(2 * np.pi * hertz * time) * np.exp(-6 * time)).astype("f4")
