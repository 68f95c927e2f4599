"""Noisy copies of recordings and corpora: music, babble, and brown noise with mains hum.

    python benchmarks/noise.py CORPUS FOLDER --decibels 10

The signal-to-noise ratio compares the loudest 2,048 samples of each, as in Picovoice's benchmarks.
The music is Debian's asterisk-moh-opsound-g722, which is for testing only, and the babble is six
readers of LibriSpeech's training set. Audio is at 16 kHz.
"""

import argparse
import csv
from functools import cache
from pathlib import Path

import av
import numpy as np
import soundfile
from measuring import CORPORA
from scipy.signal import lfilter

from phonotrellis import read_corpus
from phonotrellis.audio.reading.sources import read_audio

RATE = 16000
MUSIC = Path("/usr/share/asterisk/moh")
_WINDOW = 2048
_VOICES, _FILES_A_VOICE = 6, 8


def music(count, random):
    """`count` samples of music."""
    return _excerpt(_tunes(), count, random)


def babble(count, random):
    """`count` samples of six people who read at once, equally loudly."""
    return sum(_excerpt(voice, count, random) for voice in _voices())


def voice(count, random):
    """`count` samples of one person who reads, as on a television."""
    return _excerpt(_voices()[random.integers(_VOICES)], count, random)


def brown_and_hum(count, random):
    """`count` samples of noise that falls 6 dB an octave above 25 Hz, and as much 50 Hz hum."""
    brown = lfilter([1], [1, -0.99], random.standard_normal(count + RATE // 10))[RATE // 10 :]
    phase = 2 * np.pi * 50 * (np.arange(count) / RATE + random.random())
    hum = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6))
    return brown / brown.std() + hum / hum.std()


NOISES = music, babble, brown_and_hum


def mixed(samples, noise, decibels):
    """`samples` plus as many of `noise`, scaled to lie `decibels` below them."""
    gain = np.sqrt(_peak_energy(samples) / _peak_energy(noise) / 10 ** (decibels / 10))
    return (samples + gain * noise).astype(np.float32)


def noisy(samples, decibels, number):
    """`samples` in noise. A recording's `number` seeds it, and takes the kinds in turn."""
    if not len(samples):
        return samples
    noise = NOISES[number % len(NOISES)](len(samples), np.random.default_rng(number))
    return mixed(samples, noise, decibels)


def write_noisy(corpus, folder, decibels):
    """Write a noisy copy of each utterance of `corpus` in `folder`. Returns their manifest."""
    manifest = Path(folder, "noisy.csv")
    manifest.parent.mkdir(parents=True, exist_ok=True)
    with manifest.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["path", "text", "speaker"])
        for number, each in enumerate(read_corpus(corpus).utterances):
            clean = read_audio(
                each.path, RATE, channel=each.channel, start=each.start, end=each.end
            )
            samples, name = noisy(clean, decibels, number), f"{number:06}.wav"
            headroom = max(1, abs(samples).max(initial=0) / 0.99)
            soundfile.write(manifest.parent / name, samples / headroom, RATE)
            table.writerow([name, each.text, each.speaker])
    return manifest


def _peak_energy(samples):
    sums = np.cumsum(np.square(np.pad(samples, (_WINDOW, 0)), dtype=float))
    return (sums[_WINDOW:] - sums[:-_WINDOW]).max()


def _excerpt(samples, count, random):
    return samples.take(random.integers(len(samples)) + np.arange(count), mode="wrap")


@cache
def _tunes():
    """Every tune, end to end, without the fades that begin and end it."""
    if not (paths := sorted(MUSIC.glob("*.g722"))):
        raise SystemExit("the music is missing: apt-get install asterisk-moh-opsound-g722")
    tunes = []
    for path in paths:
        with av.open(str(path), format="g722") as container:
            tune = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
        tunes.append(tune[10 * RATE : -10 * RATE])
    return np.concatenate(tunes).astype(np.float32)


@cache
def _voices():
    readers = sorted(path for path in (CORPORA / "librispeech/train").iterdir() if path.is_dir())
    files = (sorted(reader.rglob("*.opus"))[:_FILES_A_VOICE] for reader in readers[:_VOICES])
    voices = (np.concatenate([read_audio(path, RATE) for path in paths]) for paths in files)
    return [voice / voice.std() for voice in voices]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus")
    parser.add_argument("folder")
    parser.add_argument("--decibels", type=float, default=10)
    print(write_noisy(**vars(parser.parse_args())))
