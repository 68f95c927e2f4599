"""Make the demo's synthetic speech with espeak-ng: `python examples/demo/synthesise.py`.

Each line of sentences.txt is said by two of eight voices, into corpus/. A ninth voice, which
training never hears, says the two clips beside it.
"""

import io
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

HERE = Path(__file__).parent
RATE = 16000
VOICES = "m1", "f1", "m2", "f2", "m4", "f4", "m7", "f5"
NEW_VOICE = "m3"
LEVEL = 0.012  # Quiet recordings have fewer bits to store.
PADDING_SECONDS = 0.15
random = np.random.default_rng(0)


def say(text: str, voice: str, speed: int = 165, pitch: int = 50) -> NDArray[np.float64]:
    """Clean samples at `RATE`, without silence at either end. `speed` is in words a minute."""
    options = "-v", f"en-us+{voice}", "-s", str(speed), "-p", str(pitch), "-z", "--stdout"
    wave = subprocess.run(["espeak-ng", *options, text], check=True, capture_output=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wave))
    return soxr.resample(np.trim_zeros(samples), rate, RATE)


def save(path: Path, samples: NDArray[np.float64], decibels: float = 28.0) -> None:
    """Write the speech between two short silences, over a hiss that is `decibels` below it."""
    padded = np.pad(samples / samples.std(), round(PADDING_SECONDS * RATE))
    noisy = padded + random.normal(0, 10 ** (-decibels / 20), len(padded))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, LEVEL * noisy, RATE, "PCM_16", compression_level=1.0)


def main() -> None:
    for number, sentence in enumerate((HERE / "sentences.txt").read_text().splitlines()):
        for turn in number, number + 3:
            voice = VOICES[turn % len(VOICES)]
            path = HERE / "corpus" / voice / f"{voice}-{number:02}.flac"
            speed, pitch = int(random.integers(150, 185)), int(random.integers(40, 60))
            save(path, say(sentence, voice, speed, pitch), random.uniform(22, 34))
            path.with_suffix(".txt").write_text(f"{sentence}\n")
    save(HERE / "gun.flac", say("give me all your money, I have a gun", NEW_VOICE))
    # The voice does say "gub", but in a hurry, which leaves the sound less to go on.
    save(HERE / "gub.flac", say("give me all your money, I have a gub", NEW_VOICE, speed=200))


if __name__ == "__main__":
    main()
