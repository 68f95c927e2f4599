import io
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest

from phonotrellis import PhonotrellisError
from phonotrellis.audio.reading.sources import audio_info, open_audio, read_audio
from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from tests.audio.reading.test_reading import error_of, save, sweep

RATE = 48000
CODECS = {".mkv": "flac", ".webm": "libopus", ".mp4": "aac", ".ts": "mp2", ".flv": "aac"}
CODECS |= {".avi": "pcm_s16le", ".mpg": "mp2", ".wmv": "pcm_s16le", ".m4v": "aac"}


def film(path, *tracks, default=None, pictures=2.0):
    """Write audio tracks, each a list of (start, samples), beside `pictures` seconds of video."""
    with av.open(str(path), "w", format="mp4" if path.suffix == ".m4v" else None) as container:
        streams = [container.add_stream(CODECS[path.suffix], RATE, layout="mono") for _ in tracks]
        if default is not None:
            streams[default].disposition = av.stream.Disposition.default
        if pictures:
            codec = {".flv": "flv", ".mpg": "mpeg1video", ".webm": "libvpx"}.get(path.suffix)
            video = container.add_stream(codec or "mpeg4", 25, width=32, height=32)
            for number in range(round(25 * pictures)):
                picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), "u1"))
                picture.pts = number
                container.mux(video.encode(picture))
            container.mux(video.encode(None))
        container.start_encoding()
        for stream, parts in zip(streams, tracks, strict=True):
            whole = np.concatenate([samples for _, samples in parts])
            frame = av.AudioFrame.from_ndarray(whole[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = RATE, 0
            ends = np.cumsum([len(samples) for _, samples in parts[:-1]]) / RATE
            for packet in stream.encode(frame) + stream.encode(None):
                part = int(np.searchsorted(ends, float(packet.pts * packet.time_base), "right"))
                delay = Fraction(parts[part][0] - (ends[part - 1] if part else 0))
                packet.pts = packet.dts = packet.pts + round(delay / packet.time_base)
                container.mux(packet)
    return path


def sounding(samples, rate=8000):
    """The starts and ends of the stretches of sound, in seconds."""
    loud = abs(samples[: len(samples) // 80 * 80]).reshape(-1, 80).max(axis=1) > 0.1
    return list(np.flatnonzero(np.diff(loud, prepend=False, append=False)) * 80 / rate)


@pytest.mark.parametrize("suffix", CODECS)
def test_the_sound_of_a_video_is_read(tmp_path, suffix):
    path = film(tmp_path / f"a{suffix}", [(0, sweep(RATE))])
    assert suffix in AUDIO_SUFFIXES
    for source in path, io.BytesIO(path.read_bytes()):
        assert sounding(read_audio(source, 8000)) == pytest.approx([0, 2], abs=0.07)


@pytest.mark.parametrize(
    ("suffix", "pictures"), [(".mkv", 2), (".webm", 0), (".mp4", 2), (".ts", 2), (".flv", 2)]
)
def test_a_late_start_and_a_gap_become_silence(tmp_path, suffix, pictures):
    parts = [(3, sweep(RATE)), (9, sweep(RATE))]
    path = film(tmp_path / f"a{suffix}", parts, pictures=pictures)
    assert sounding(read_audio(path, 8000)) == pytest.approx([3, 5, 9, 11], abs=0.07)
    assert audio_info(path).seconds == pytest.approx(11, abs=0.07)
    whole = read_audio(path, 8000)
    for start in np.random.default_rng(0).uniform(0, 9.4, 12).round(2):
        stretch = read_audio(path, 8000, start=start, end=start + 1.5)
        expected = whole[round(start * 8000) :][:12000]
        assert len(stretch) == 12000
        assert sounding(stretch) == pytest.approx(sounding(expected), abs=0.04)


def test_a_long_gap_takes_bounded_memory_and_a_longer_one_is_refused(tmp_path):
    path = film(tmp_path / "a.mkv", [(0, sweep(RATE)), (1200, sweep(RATE))], pictures=0)
    tracemalloc.start()
    count = sum(map(len, open_audio(path).blocks(RATE)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count / RATE == pytest.approx(1202, abs=0.01) and peak < 50e6
    film(path, [(0, sweep(RATE)), (7 * 3600, sweep(RATE))], pictures=0)
    with pytest.raises(PhonotrellisError, match=r"a\.mkv: the gaps .* 6 hours at 2\.0"):
        read_audio(path, 8000)


def test_a_piece_of_a_long_broadcast_counts_from_its_own_start(tmp_path):
    path = film(tmp_path / "a.mkv", [(100 * 3600, sweep(RATE))], pictures=0)
    assert error_of(read_audio(path, 8000), sweep(8000)) < 0.01


def test_streams_joined_end_to_end_are_read_in_order(tmp_path):
    sounds = sweep(RATE, 4), sweep(RATE, 4) / 2
    parts = [film(tmp_path / "a.ts", [(0, each)], pictures=0).read_bytes() for each in sounds]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    whole = read_audio(tmp_path / "a.ts", RATE)
    assert len(whole) / RATE == pytest.approx(8, abs=0.1)
    for start in 2, 6:
        stretch = read_audio(tmp_path / "a.ts", RATE, start=start)
        np.testing.assert_array_equal(stretch, whole[start * RATE :])


@pytest.mark.parametrize("default", [0, 1])
def test_the_default_track_is_read(tmp_path, default):
    tracks = [(0, sweep(RATE))], [(0, -sweep(RATE))]
    path = film(tmp_path / "a.mkv", *tracks, default=default)
    assert error_of(read_audio(path, RATE), tracks[default][0][1]) < 0.01


def test_a_video_without_sound_or_without_its_end_is_refused(tmp_path):
    with pytest.raises(PhonotrellisError, match=r"a\.mp4: there is no audio track"):
        read_audio(film(tmp_path / "a.mp4"), 8000)
    path = film(tmp_path / "a.mkv", [(0, sweep(RATE, 6))])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(PhonotrellisError, match="cut off"):
        read_audio(path, 8000)


def test_an_mp3s_tag_has_no_say_in_its_length(tmp_path):
    sound = np.concatenate([np.zeros(44100, "f4"), sweep(44100)])
    data = save(tmp_path / "a.mp3", sound, 44100).read_bytes()
    data = data[data.index(b"\xff\xfb") :]
    title = b"TIT2\0\0\0\x0a\0\0\3Xing Info".ljust(1 << 14, b"\0")
    tag = b"ID3\4\0\0\0\1\0\0" + title
    (tmp_path / "a.mp3").write_bytes(tag + data[data.index(b"\xff\xfb", 100) :])
    assert open_audio(tmp_path / "a.mp3").stated_seconds is None
    assert audio_info(tmp_path / "a.mp3").seconds == pytest.approx(3, abs=0.06)
    (tmp_path / "a.mp3").write_bytes(tag + data[: len(data) // 2])
    with pytest.raises(PhonotrellisError, match="cut off"):
        read_audio(tmp_path / "a.mp3", 8000)


def test_recordings_that_users_brought(shared):
    cases = shared / "cases/audio"
    seconds = {"late.mp4": 7, "late.webm": 7, "gap.webm": 13, "twotracks.mkv": 3.6}
    seconds |= {"avi/v.avi": 3.67, "info.mp3": 5.54, "eight.m4a": 4}
    for name, expected in seconds.items():
        assert len(read_audio(cases / name, 8000)) / 8000 == pytest.approx(expected, abs=0.05)
    with pytest.raises(PhonotrellisError, match=r"cut off at 1\.71 s of 4\.00 s"):
        read_audio(cases / "pcm-shorten-cut.sph", 8000)
