import numpy as np
import pytest

from phonotrellis.training import non_speech
from phonotrellis.training.augmentation import Copy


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
