import io
import os
import struct
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
import soundfile

from phonotrellis import PhonotrellisError
from phonotrellis.audio.reading.sources import audio_info, open_audio, read_audio


def sweep(rate, seconds=2.0):
    """A tone that never repeats itself, so that a shift in time shows."""
    time = np.arange(round(rate * seconds)) / rate
    return (0.4 * np.sin(2 * np.pi * (150 * time + 150 * time**2 / seconds))).astype(np.float32)


def save(path, samples, rate, subtype=None):
    codec = {".m4a": "aac", ".webm": "libopus", ".mp3": "libmp3lame"}.get(path.suffix)
    if codec is None:
        container = {".sph": "NIST", ".opus": "OGG"}.get(path.suffix)
        soundfile.write(path, samples, rate, subtype, format=container)
        return path
    with av.open(str(path), "w") as container:
        track = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(track.encode(frame) + track.encode(None))
    return path


def error_of(found, expected):
    size = min(len(found), len(expected))
    return np.linalg.norm(found[:size] - expected[:size]) / np.linalg.norm(expected)


class Pipe(io.RawIOBase):
    """A stream that cannot seek and gives a few bytes at a time."""

    def __init__(self, data, most=777):
        self.data, self.most = io.BytesIO(data), most

    def read(self, size=-1):
        return self.data.read(min(size, self.most))


CONTAINERS = [
    ("a.wav", "PCM_16", 22050),
    ("a.WAV", "PCM_24", 44100),
    ("a.wav", "PCM_32", 48000),
    ("a.wav", "FLOAT", 16000),
    ("a.wav", "PCM_U8", 16000),
    ("a.wav", "ULAW", 8000),
    ("a.wav", "IMA_ADPCM", 16000),
    ("a.flac", None, 44100),
    ("a.sph", "PCM_16", 16000),
    ("a.aiff", None, 22050),
    ("a.au", None, 16000),
    ("a.ogg", None, 44100),
    ("a.opus", "OPUS", 48000),
    ("a.mp3", None, 44100),
    ("a.m4a", None, 44100),
    ("a.webm", None, 48000),
]


@pytest.mark.parametrize(("name", "subtype", "rate"), CONTAINERS)
class TestEveryContainer:
    def test_gives_the_same_sound_at_the_same_time(self, tmp_path, name, subtype, rate):
        path = save(tmp_path / name, sweep(rate), rate, subtype)
        info, samples = audio_info(path), read_audio(path, 16000)
        assert (info.rate, info.channels) == (rate, 1)
        assert info.seconds == pytest.approx(2, abs=0.06)
        assert len(samples) == pytest.approx(32000, abs=1000)
        assert samples.dtype == np.float32
        assert error_of(samples, sweep(16000)) < 0.1

    def test_reads_from_a_pipe(self, tmp_path, name, subtype, rate):
        path = save(tmp_path / name, sweep(rate), rate, subtype)
        assert error_of(read_audio(Pipe(path.read_bytes()), 16000), sweep(16000)) < 0.1

    def test_reads_a_stretch(self, tmp_path, name, subtype, rate):
        path = save(tmp_path / name, sweep(rate, 5), rate, subtype)
        stretch = read_audio(path, rate, start=3.2, end=4.0)
        assert len(stretch) == round(0.8 * rate)
        whole, first = read_audio(path, rate), round(3.2 * rate)
        slack = rate // 1000 if name == "a.webm" else 0  # WebM's clock counts milliseconds.
        shifts = range(first - slack, first + slack + 1)
        assert min(error_of(whole[shift:], stretch) for shift in shifts) < 0.05

    def test_refuses_a_cut_off_file(self, tmp_path, name, subtype, rate):
        path = save(tmp_path / name, sweep(rate, 6), rate, subtype)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
        with pytest.raises(PhonotrellisError, match=f"{name}: .*cut off"):
            read_audio(path, 16000)


def wav_bytes(samples, *, size=None, before=b"", after=b"", rate=16000):
    data = np.asarray(samples, "<i2").tobytes()
    body = b"WAVE" + before + struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, rate, 2 * rate, 2, 16)
    body += b"data" + struct.pack("<I", len(data) if size is None else size) + data + after
    return b"RIFF" + struct.pack("<I", len(body) if size is None else size) + body


RAMP = np.arange(-3000, 3000)
LIST = b"LIST\x04\0\0\0INFO"


@pytest.mark.parametrize(
    "options",
    [
        {"size": 0},
        {"size": 0x7FFFF000},
        {"size": 0xFFFFFFFF},
        {"before": b"JUNK\x03\0\0\0abc\0" + LIST, "after": LIST},
    ],
)
def test_piped_sizes_and_extra_chunks(tmp_path, options):
    path = tmp_path / "a.wav"
    path.write_bytes(wav_bytes(RAMP, **options))
    assert audio_info(path).seconds == len(RAMP) / 16000
    for source in path, Pipe(path.read_bytes(), 5), io.BytesIO(path.read_bytes()):
        np.testing.assert_array_equal(read_audio(source, 16000), RAMP / 32768)


@pytest.mark.parametrize("count", [0, 100, 500])
def test_very_short_files(tmp_path, count):
    path = tmp_path / "a.wav"
    path.write_bytes(wav_bytes(np.zeros(count), after=LIST))
    assert len(read_audio(path, 16000)) == count
    assert len(read_audio(path, 8000)) == count // 2


def test_a_live_pipe_yields_what_has_arrived():
    reading, writing = os.pipe()
    with open(reading, "rb") as stream, open(writing, "wb", buffering=0) as writer:
        writer.write(wav_bytes(RAMP[:160], size=0xFFFFFFFF, rate=8000))
        audio = open_audio(stream)
        assert audio.rate == 8000
        blocks = audio.blocks(8000)
        assert len(next(blocks)) == 160
        writer.write(bytes(101))
        assert len(next(blocks)) == 50
        writer.write(bytes(1))
        writer.close()
        assert [len(block) for block in blocks] == [1]
        assert not stream.closed


def test_headerless_audio_needs_its_rate():
    data = RAMP.astype("<i2").tobytes()
    np.testing.assert_array_equal(read_audio(Pipe(data), 8000, raw_rate=8000), RAMP / 32768)
    assert open_audio(Pipe(wav_bytes(RAMP)), raw_rate=8000).rate == 16000
    with pytest.raises(PhonotrellisError, match="give the rate"):
        read_audio(Pipe(data), 8000)


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, -1), (1, 1), (0, 1, -1)])
def test_speech_survives_mixing(tmp_path, gains):
    path = save(tmp_path / "a.wav", np.outer(sweep(16000), gains), 16000)
    mixed = read_audio(path, 16000)
    assert abs(np.corrcoef(mixed, sweep(16000))[0, 1]) > 0.999
    assert mixed.std() > 0.49 * sweep(16000).std()
    np.testing.assert_allclose(
        read_audio(path, 16000, channel=2), gains[1] * sweep(16000), atol=1e-4
    )
    for channel in 0, 4:
        with pytest.raises(PhonotrellisError, match=f"a.wav: no channel {channel}"):
            read_audio(path, 16000, channel=channel)


@pytest.mark.parametrize(("polarity", "offsets"), [(1, (0.3, -0.3)), (-1, (0.3, 0.3))])
def test_offsets_do_not_decide_the_polarity(tmp_path, polarity, offsets):
    frames = np.outer(sweep(16000) / 100, [1, polarity]) + offsets
    mixed = read_audio(save(tmp_path / "a.wav", frames, 16000, "FLOAT"), 16000)
    np.testing.assert_allclose(mixed - mixed[0], sweep(16000) / 100, atol=1e-6)


def test_a_whole_recording_is_held_only_once(tmp_path):
    path = save(tmp_path / "a.wav", np.zeros(8000 * 900, np.int16), 8000)
    tracemalloc.start()
    samples = read_audio(path, 8000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples.flags.writeable and peak < 1.4 * samples.nbytes


def test_nan_is_refused_with_its_time(tmp_path):
    samples = sweep(16000)
    samples[24000] = np.nan
    with pytest.raises(PhonotrellisError, match=r"a\.wav: at 1\.50 s, samples are NaN"):
        read_audio(save(tmp_path / "a.wav", samples, 16000, "FLOAT"), 16000)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"these are words\n" * 50,
        b"RIFF\0\0\0\0WAVEfmt ",
        b"fLaC" + bytes(99),
        wav_bytes([1], rate=3),
    ],
    ids=["empty", "text", "header", "flac", "rate"],
)
def test_what_is_not_audio_gets_one_line(tmp_path, capfd, content):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(PhonotrellisError, match=r"^\S*a\.wav: [^\n]*$"):
        read_audio(tmp_path / "a.wav", 16000)
    assert capfd.readouterr().err == ""


def test_a_playlist_is_not_followed(tmp_path):
    save(tmp_path / "b.wav", sweep(16000), 16000)
    (tmp_path / "a.mp3").write_text("ffconcat version 1.0\nfile b.wav\n")
    with pytest.raises(PhonotrellisError, match="not audio"):
        read_audio(tmp_path / "a.mp3", 16000)


def test_missing_files_and_bad_times(tmp_path):
    with pytest.raises(PhonotrellisError, match=r"a\.wav: cannot read"):
        audio_info(tmp_path / "a.wav")
    path = save(tmp_path / "a.wav", sweep(16000), 16000)
    assert len(read_audio(path, 16000, start=1.5, end=9)) == 8000
    with pytest.raises(PhonotrellisError, match="ends before 3 s"):
        read_audio(path, 16000, start=3)
    with pytest.raises(PhonotrellisError, match="cannot read from"):
        read_audio(path, 16000, start=1, end=0.5)


def test_long_files_take_bounded_memory_and_do_not_drift(tmp_path):
    samples = np.zeros(22050 * 300, np.int16)
    samples[22050 * 299] = 30000
    path = save(tmp_path / "a.wav", samples, 22050)
    tracemalloc.start()
    count, click = 0, None
    for block in open_audio(path).blocks(16000):
        assert len(block) < 31 * 16000
        if block.max() > 0.3:
            click = count + block.argmax()
        count += len(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, click) == (16000 * 300, 16000 * 299)
    assert peak < 16e6


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.opus", "OPUS"), ("a.ogg", None), ("a.flac", None)]
)
def test_blocks_join_without_a_seam(tmp_path, name, subtype):
    path = save(tmp_path / name, sweep(8000, 32), 8000, subtype)
    np.testing.assert_allclose(read_audio(path, 8000), soundfile.read(path)[0], atol=1e-6)


def test_chained_ogg_is_read_to_the_end(tmp_path):
    parts = [save(tmp_path / f"{n}.opus", sweep(48000), 48000, "OPUS").read_bytes() for n in "ab"]
    (tmp_path / "both.opus").write_bytes(b"".join(parts))
    assert len(read_audio(tmp_path / "both.opus", 16000)) == pytest.approx(64000, abs=500)


def test_a_stretch_of_an_encoding_that_cannot_seek(tmp_path):
    path = save(tmp_path / "a.wav", sweep(8000), 8000, "GSM610")
    stretch = read_audio(path, 8000, start=1, end=1.5)
    np.testing.assert_array_equal(stretch, read_audio(path, 8000)[8000:12000])


def test_flac_without_a_length(tmp_path):
    path = save(tmp_path / "a.flac", sweep(16000), 16000)
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)
    path.write_bytes(data)
    assert audio_info(path).seconds == 2
    assert error_of(read_audio(path, 16000), sweep(16000)) < 1e-3
    path.write_bytes(data[: data.index(b"\xff\xf8", 42)])
    assert audio_info(path).seconds == len(read_audio(path, 16000)) == 0


def test_files_that_other_programs_wrote(shared):
    paths = [*shared.glob("formats/wav/*"), *shared.glob("formats/sphere/*")]
    assert len(paths) > 10
    for path in paths:
        expected, rate = soundfile.read(path, always_2d=True)
        assert audio_info(path).seconds == len(expected) / rate
        for channel, column in enumerate(expected.T, 1):
            for source in path, Pipe(path.read_bytes()):
                found = read_audio(source, rate, channel=channel)
                np.testing.assert_allclose(found, column, atol=1e-6)


def test_plain_wav_imports_no_decoder(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_bytes(RAMP))
    code = "import sys; from phonotrellis.audio.reading.sources import read_audio as read;"
    code += "read(sys.argv[1], 8000); print({'av', 'soundfile', 'numba'} & set(sys.modules))"
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.wav"], text=True)
    assert output.strip() == "set()"


@pytest.mark.parametrize("between", [b"", b"LIST\4\0\0\0INFO"])
def test_wav_files_joined_end_to_end_lose_nothing_silently(tmp_path, between):
    one = save(tmp_path / "one.wav", sweep(8000), 8000).read_bytes() + between
    (tmp_path / "two.wav").write_bytes(one + one)
    assert len(read_audio(io.BytesIO(one), 8000)) == 16000
    for source in tmp_path / "two.wav", io.BytesIO(one + one):
        with pytest.raises(PhonotrellisError, match=r"another WAV file begins at 2\.00 s"):
            read_audio(source, 8000)
