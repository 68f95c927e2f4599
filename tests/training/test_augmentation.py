import numpy as np
import pytest

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.training import non_speech
from phonotrellis.training.augmentation import Copy
from phonotrellis.training.clips import Clips


@pytest.mark.parametrize("kind", sorted(set(non_speech.KINDS), key=lambda kind: kind.__name__))
@pytest.mark.parametrize("rate", [4000, 16000, 48000])
def test_sounds_have_the_length_asked_for(kind, rate):
    for seed, count in enumerate([1, 100, rate // 3, 2 * rate]):
        sound = kind(count, rate, np.random.default_rng(seed))
        assert sound.shape == (count,) and np.isfinite(sound).all()
    assert sound.std() > 0


def test_a_copy_depends_only_on_its_place_in_the_corpus(gun):
    clips, copy = [gun[0][:8000]] * 60, Copy(1.1, noisy=True, share=0.5)
    made = [copy.of(number, clips, 0, 16000) for number in range(60)]
    assert 20 < sum(map(bool, map(len, made))) < 40
    assert all(len(each) == 0 or len(each) >= 7272 for each in made)
    for number in range(10):
        np.testing.assert_array_equal(copy.of(0, clips, number, 16000), made[number])
    np.testing.assert_array_equal(Copy().of(0, clips, 0, 16000), clips[0])


def test_an_encoders_states_are_stored_in_a_byte_each_with_little_loss():
    random = np.random.default_rng(0)
    hidden = random.normal(random.normal(0, 5, 16), random.uniform(0.1, 3, 16), (300, 16))
    whole = Frames(np.zeros((300, 2), "f4"), np.arange(300.0), np.ones(300, bool), 0.02, hidden)
    clips = Clips.of([whole[:100], whole[:0], whole[100:]], 3, {})
    assert clips.codes.nbytes + clips.frames.hidden.nbytes == hidden.size and not len(clips[1])
    assert (abs(clips[2].hidden - hidden[100:]) <= 0.501 * clips.unit).all()
