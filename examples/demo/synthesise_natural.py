"""Make natural.flac, the synthetic clip that the demo plays to the built-in English model.

That model learnt from people, and espeak-ng sounds little like one. This clip is by Piper's neural
voice "ljspeech", which is made from Keith Ito and Linda Johnson's public-domain LJ Speech data set.

    pip install piper-tts huggingface_hub soundfile soxr
    python examples/demo/synthesise_natural.py
"""

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from synthesise import HERE, RATE, save

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def main() -> None:
    files = [hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")]
    voice = PiperVoice.load(*files)
    repeatable = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = voice.synthesize((HERE / "natural.txt").read_text(), repeatable)
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    save(HERE / "natural.flac", soxr.resample(samples, voice.config.sample_rate, RATE), 45)


if __name__ == "__main__":
    main()
