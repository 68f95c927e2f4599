import tracemalloc

import numpy as np
import pytest
import soxr

from phonotrellis import PhonotrellisError, Recognizer
from phonotrellis.recognition.decoder import Decoder


def chunks(samples, size):
    return (samples[first : first + size] for first in range(0, len(samples), size))


def run(recognizer, samples, size, rate=16000):
    stream = recognizer.stream(rate)
    finals = [result for chunk in chunks(samples, size) for result in stream.feed(chunk)]
    return finals, stream.finish()


def test_utterances_come_as_they_end_with_times_on_the_streams_clock(recognizer, scene, clips):
    samples, spans = scene()
    stream, finals = recognizer.stream(16000), []
    for number, chunk in enumerate(chunks(samples, 160), 1):
        finals += [(result, number / 100) for result in stream.feed(chunk)]
    assert [result.text for result, _ in finals] == [text for _, text in clips]
    for (result, when), (start, end) in zip(finals, spans, strict=True):
        assert result.words[0].start == pytest.approx(start, abs=0.2)
        assert result.words[-1].end == pytest.approx(end, abs=0.2)
        assert end + 0.4 < when < end + 0.75
    whole = stream.finish()
    assert whole.words == tuple(word for result, _ in finals for word in result.words)
    assert whole.duration == pytest.approx(len(samples) / 16000)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_any_chunk_size_gives_the_same_result(recognizer, scene, rate):
    samples = soxr.resample(scene(gap=0.7)[0][:64000], 16000, rate)
    expected = run(recognizer, samples, len(samples), rate)
    assert expected[1].words
    for size in 7, 160, 1001, 30_000:
        assert run(recognizer, samples, size, rate) == expected


def test_integers_bytes_and_stereo_are_heard_alike(recognizer, scene):
    integers = (scene()[0][:64000] * 32767).astype("<i2")
    expected = run(recognizer, integers / 32768, 500)
    assert run(recognizer, integers, 500) == expected
    assert run(recognizer, integers.tobytes(), 333) == expected
    assert run(recognizer, memoryview(integers.tobytes()), 333) == expected
    assert run(recognizer, memoryview(integers), 500) == expected
    assert run(recognizer, np.column_stack([integers, integers]), 50) == expected


def test_a_tightly_trimmed_clip_is_heard_as_its_file_is(recognizer, clips):
    for samples, _ in clips:
        for part in samples, samples[:5000]:
            assert run(recognizer, part, 320)[1] == recognizer.decode(part, 16000)


def test_partials_grow_and_leave_the_result_alone(recognizer, scene, clips):
    samples, _ = scene()
    stream, partials, before_finals = recognizer.stream(16000), [""], []
    for chunk in chunks(samples, 800):
        if stream.feed(chunk):
            before_finals.append(partials[-1])
            assert stream.partial == ""
        partials.append(stream.partial)
    assert before_finals == [text for _, text in clips]
    for _, text in clips:
        assert any(words and text.startswith(f"{words} ") for words in partials)
    assert stream.finish() == run(recognizer, samples, 800)[1]


def test_the_search_is_done_before_the_end_is_declared(recognizer, scene, monkeypatch):
    stream, searches, hear = recognizer.stream(16000), [], Decoder.first_pass
    monkeypatch.setattr(Decoder, "first_pass", lambda *given: searches.append(1) or hear(*given))
    finals = 0
    for chunk in chunks(scene()[0], 320):
        before = len(searches)
        if stream.feed(chunk):
            finals += 1
            assert len(searches) == before
    assert finals == 6 <= len(searches) <= 9  # A pause within a sentence wastes a search.


def test_streams_of_one_recogniser_do_not_disturb_each_other(recognizer, scene):
    samples = scene()[0][:80000]
    first, second = recognizer.stream(16000), recognizer.stream(16000)
    for one, other in zip(chunks(samples, 800), chunks(samples[::-1], 800), strict=True):
        first.feed(one), second.feed(other)
        assert isinstance(first.partial + second.partial, str)
    assert first.finish() == run(recognizer, samples, 800)[1]


def test_a_list_of_phrases_holds_in_a_stream(demo_model, scene, clips):
    texts = [text for _, text in clips]
    finals, _ = run(Recognizer.load(demo_model, phrases=texts), scene()[0], 4000)
    assert [result.text for result in finals] == texts


def test_memory_grows_only_by_the_words(recognizer, scene):
    samples, stream, sizes = scene(gap=3)[0], recognizer.stream(16000), []
    tracemalloc.start()
    for _ in range(4):
        for chunk in chunks(samples, 8000):
            stream.feed(chunk)
            assert isinstance(stream.partial, str)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[1] < samples.nbytes / 5


@pytest.mark.parametrize("count", [0, 100, 500, 80000])
def test_silence_is_empty(recognizer, count):
    stream = recognizer.stream(16000)
    assert (stream.feed([]), stream.feed(np.zeros(count)), stream.partial) == ([], [], "")
    assert (stream.finish().text, stream.finish().duration) == ("", count / 16000)


def test_end_gives_the_open_utterance_once(recognizer, clips):
    stream = recognizer.stream(16000)
    assert stream.feed(clips[0][0]) == []
    (last,) = stream.end()
    assert (stream.end(), stream.finish().words) == ([], last.words)
    with pytest.raises(PhonotrellisError, match="has ended"):
        stream.feed(clips[0][0])


def test_bad_input_is_refused_and_the_stream_goes_on(recognizer, clips):
    with pytest.raises(PhonotrellisError, match="pause is 0"):
        recognizer.stream(16000, pause=0)
    with pytest.raises(PhonotrellisError, match="4000 Hz"):
        recognizer.stream(4000)
    stream = recognizer.stream(16000)
    with pytest.raises(PhonotrellisError, match="NaN"):
        stream.feed([0.0, np.nan])
    stream.feed(clips[0][0])
    assert stream.finish().text == clips[0][1]


def test_an4_streamed_is_as_good_as_file_by_file(shared):
    from phonotrellis import read_corpus, score
    from phonotrellis.audio.reading.sources import read_audio

    utterances = read_corpus(shared / "corpora/an4/test").utterances
    recognizer = Recognizer.load(text=[each.text for each in utterances])
    recordings = [read_audio(each.path, 16000) for each in utterances]

    def rate(texts):
        return score([" ".join(each.text for each in utterances)], [" ".join(texts)]).wer

    files = rate(recognizer.decode(samples, 16000).text for samples in recordings)
    assert rate(run(recognizer, samples, 8000)[1].text for samples in recordings) < files + 0.02
    assert rate([run(recognizer, np.concatenate(recordings), 8000)[1].text]) < files + 0.02


def test_the_number_of_channels_may_change(recognizer, gun):
    stream = recognizer.stream(16000)
    for number, chunk in enumerate(chunks(gun[0], 4000)):
        stream.feed(np.column_stack([chunk] * (1 + number % 3)))
    assert stream.finish().text == gun[1]
