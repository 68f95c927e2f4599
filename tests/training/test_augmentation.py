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
    made = [copy.of(number, clips, 0, 16000).samples for number in range(60)]
    assert 20 < sum(map(bool, map(len, made))) < 40
    assert all(len(each) == 0 or len(each) >= 7272 for each in made)
    for number in range(10):
        np.testing.assert_array_equal(copy.of(0, clips, number, 16000).samples, made[number])
    np.testing.assert_array_equal(Copy().of(0, clips, 0, 16000).samples, clips[0])


def test_an_encoders_states_are_stored_in_a_byte_each_with_little_loss():
    random = np.random.default_rng(0)
    hidden = random.normal(random.normal(0, 5, 16), random.uniform(0.1, 3, 16), (300, 16))
    whole = Frames(np.zeros((300, 2), "f4"), np.arange(300.0), np.ones(300, bool), 0.02, hidden)
    clips = Clips.of([whole[:100], whole[:0], whole[100:]], [Copy()], {})
    assert clips.codes.nbytes + clips.frames.hidden.nbytes == hidden.size and not len(clips[1])
    assert (abs(clips[2].hidden - hidden[100:]) <= 0.501 * clips.unit).all()


def test_a_noisy_copy_says_when_its_speech_begins():
    click = np.zeros(8000, "f4")
    click[4000] = 1
    copy, early = Copy(noisy=True), 0
    for seed in range(40):
        samples, start = copy.of(0, [click], seed, 16000)
        speech = samples[round(-start * 16000) :][:8000]
        assert abs(speech[3990:4010]).max() > 3 * np.median(abs(speech))
        early += start < 0
    assert 2 < early < 20


@pytest.mark.parametrize("speed", [0.9, 1.0, 1.1])
def test_noisy_frames_are_guided_by_the_clean_ones_of_the_same_moment(speed):
    def frames(starts):
        nothing = np.zeros((len(starts), 1), "f4")
        return Frames(nothing, starts, np.ones(len(starts), bool), 0.02, nothing)

    clean = np.delete(np.arange(100), range(40, 60)) * 0.02  # With digital silence left out.
    noisy = np.arange(-30, 150) * 0.02 - 0.003
    versions = [frames(clean[:5]), frames(clean), frames(noisy[:0]), frames(noisy)]
    clips = Clips.of(versions, [Copy(), Copy(speed, noisy=True)], {})
    assert clips.guide[:85].tolist() == list(range(85))
    for own, moment in enumerate(noisy * speed, 85):
        gaps = abs(clean - moment)
        if gaps.min() < 0.0099 or gaps.min() > 0.0103:
            assert clips.guide[own] == (5 + gaps.argmin() if gaps.min() < 0.01 else own)
