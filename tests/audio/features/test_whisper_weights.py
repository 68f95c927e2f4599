import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

from phonotrellis.audio.features import whisper_hub, whisper_weights
from phonotrellis.audio.features.whisper_checkpoint import STEM, Checkpoint
from phonotrellis.audio.features.whisper_weights import HubUnreachable, fetch_encoder
from phonotrellis.errors import PhonotrellisError
from tests.audio.features.whisper_reference import (
    checkpoint_bytes,
    float_layers,
    random_tensors,
    relative_error,
    save_checkpoint,
)

NAME = "whisper-tiny"
TENSORS = random_tensors()
CONTENT = checkpoint_bytes(TENSORS)
CHECKPOINT = Checkpoint("mock", lambda start, stop: CONTENT[start:stop])


class Handler(BaseHTTPRequestHandler):
    """Like the hub, it redirects to where the file is stored."""

    def do_GET(self):
        hub = self.server
        hub.headers.append(self.headers)
        if hub.status is None:
            hub.closing.wait()
            return
        if self.path == f"/openai/{NAME}/resolve/main/model.safetensors":
            self.send_response(302)
            self.send_header("Location", "/stored")
            self.end_headers()
            return
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = {200: hub.content, 206: hub.content[first : last + 1]}.get(hub.status, b"")
        hub.sent += len(body)
        self.send_response(hub.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if last >= hub.breaks_at else body)

    def log_message(self, *arguments):
        pass


def point_at(monkeypatch, port):
    template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on this machine that serves the random checkpoint, and an empty cache."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.content, server.status, server.breaks_at = CONTENT, 206, np.inf
    server.headers, server.sent, server.closing = [], 0, threading.Event()
    server.handle_error = lambda *arguments: None  # The client may hang up.
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    point_at(monkeypatch, server.server_port)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    checksums = tuple(CHECKPOINT.tensors(part)[1] for part in range(STEM, 2))
    monkeypatch.setitem(whisper_weights.CHECKSUMS, NAME, checksums)
    monkeypatch.setattr(whisper_weights, "cache_folder", lambda: tmp_path / "cache")
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def digest(encoder):
    """Of all but the mel filters, which are librosa's."""
    arrays = sorted(item for item in encoder.arrays.items() if item[0] != "filters")
    return hashlib.sha256(b"".join(array.tobytes() for _, array in arrays)).hexdigest()[:16]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return digest(fetch_encoder(save_checkpoint(tmp_path_factory.mktemp("whisper"), TENSORS)))


def test_only_what_is_needed_is_downloaded_and_only_once(hub, expected, capfd):
    header = int.from_bytes(CONTENT[:8], "little") + 16
    assert fetch_encoder(NAME, 1).layers == 1
    assert hub.sent == header + CHECKPOINT.size(STEM) + CHECKPOINT.size(0)
    hub.sent = 0
    assert digest(fetch_encoder(NAME)) == expected
    assert hub.sent == header + CHECKPOINT.size(1)
    hub.headers.clear()
    assert digest(fetch_encoder(NAME)) == expected
    assert not hub.headers
    assert capfd.readouterr() == ("", "")


def test_no_token_or_telemetry_is_sent(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    fetch_encoder(NAME)
    sent = "".join(map(str, hub.headers))
    assert "Range" in sent
    assert "made-up" not in sent
    assert "hf_hub/" not in sent


def test_a_terminal_gets_a_progress_bar(hub, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    fetch_encoder(NAME)
    out, err = capsys.readouterr()
    assert not out
    assert f"downloading {NAME}" in err
    assert "2.1/2.1 MB" in err


def test_a_mirror_that_ignores_ranges(hub, expected):
    hub.status = 200
    assert digest(fetch_encoder(NAME)) == expected
    assert hub.sent <= 2 * len(CONTENT)  # The first answer's body is offered, but not read.


def test_altered_weights_are_refused_and_not_kept(hub, expected):
    hub.content = CONTENT[:-9] + b"\1" + CONTENT[-8:]
    with pytest.raises(PhonotrellisError, match="does not match its checksum") as caught:
        fetch_encoder(NAME)
    assert not isinstance(caught.value, HubUnreachable)
    hub.content = CONTENT
    assert digest(fetch_encoder(NAME)) == expected


def test_a_broken_download_keeps_its_whole_parts(hub, expected):
    hub.breaks_at = len(CONTENT) - 1
    with pytest.raises(HubUnreachable):
        fetch_encoder(NAME)
    hub.breaks_at, hub.sent = np.inf, 0
    assert digest(fetch_encoder(NAME)) == expected
    assert hub.sent < 1.1 * CHECKPOINT.size(1)


@pytest.mark.parametrize("fault", ["offline", "refused", "silent", 403, 503])
def test_an_unreachable_hub_is_one_prompt_line(hub, monkeypatch, capfd, caplog, fault):
    with socket.socket() as closed:
        if fault == "offline":
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        elif fault == "refused":
            closed.bind(("127.0.0.1", 0))
            point_at(monkeypatch, closed.getsockname()[1])
        elif fault == "silent":
            hub.status = None
            monkeypatch.setattr(whisper_hub, "ANSWER_SECONDS", 0.2)
        else:
            hub.status = fault
        start = time.monotonic()
        with pytest.raises(HubUnreachable, match=rf"^cannot download {NAME} from .* hub: .+\Z"):
            fetch_encoder(NAME)
    assert time.monotonic() - start < 10
    assert len(hub.headers) <= (0 if fault == "offline" else 2)
    assert capfd.readouterr() == ("", "")
    assert not caplog.messages


@pytest.mark.parametrize("damage", ["emptied", "cut", "flipped", "swapped"])
def test_a_damaged_cache_is_fetched_again(hub, expected, tmp_path, damage):
    fetch_encoder(NAME)
    path, other = (whisper_weights._cache_path(NAME, part) for part in (1, 0))
    content = path.read_bytes()
    flipped = content[:9000] + bytes([content[9000] ^ 1]) + content[9001:]
    damaged = {"emptied": b"", "cut": content[:-99], "flipped": flipped}
    path.write_bytes(damaged.get(damage, other.read_bytes()))
    encoder = fetch_encoder(NAME)
    assert (encoder.layers, digest(encoder)) == (2, expected)
    hub.status = 503
    assert digest(fetch_encoder(NAME)) == expected


def test_nowhere_to_write(hub, expected, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert digest(fetch_encoder(NAME)) == expected


def test_fetching_at_once_leaves_only_whole_files(hub, expected, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert {digest(encoder) for encoder in pool.map(fetch_encoder, [NAME] * 3)} == {expected}
    assert [path.suffix for path in (tmp_path / "cache" / NAME).iterdir()] == [".npz"] * 3
    hub.status = 503
    assert digest(fetch_encoder(NAME)) == expected


def test_a_cached_encoder_runs_without_the_heavy_libraries(hub, tmp_path):
    fetch_encoder(NAME)
    script = f"""
import pathlib, sys, numpy
from phonotrellis.audio.features import whisper_weights as weights
weights.CHECKSUMS = {whisper_weights.CHECKSUMS!r}
weights.cache_folder = lambda: pathlib.Path({str(tmp_path / "cache")!r})
print(weights.fetch_encoder({NAME!r}).encode(numpy.zeros(640, "f4")).shape)
print({{"huggingface_hub", "librosa", "rich"}} & set(sys.modules))
"""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert (done.stdout, done.stderr) == ("(2, 128)\nset()\n", "")


@pytest.mark.parametrize("kind", ["F16", "BF16", "F64"])
@pytest.mark.parametrize("prefix", ["model.encoder.", "encoder."])
def test_a_folder_in_any_float_type(tmp_path, expected, kind, prefix):
    folder = save_checkpoint(tmp_path / NAME, TENSORS, kind=kind, prefix=prefix)
    encoder = fetch_encoder(str(folder))
    assert (encoder.name, digest(encoder)) == (f"{NAME}/", expected)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"version https://git-lfs.github.com/spec/v1\n",
        CONTENT[:100],
        CONTENT[:-4],
        CONTENT.replace(b"F32", b"I32"),
        CONTENT.replace(b"conv2", b"other"),
        checkpoint_bytes(TENSORS, prefix="wav2vec2."),
        checkpoint_bytes(TENSORS | {"conv2.weight": TENSORS["conv2.weight"] * np.nan}),
        checkpoint_bytes(TENSORS | {"conv2.bias": TENSORS["conv2.bias"][:64]}),
        checkpoint_bytes(random_tensors(width=96)),
    ],
    ids=range(10),
)
def test_a_folder_with_something_else(tmp_path, content):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(PhonotrellisError, match="Whisper checkpoint") as caught:
        fetch_encoder(tmp_path)
    assert str(caught.value).startswith(str(tmp_path))


def test_other_mistakes_are_named(tmp_path):
    with pytest.raises(PhonotrellisError, match="whisper-huge: not a folder, nor one of whisper-"):
        fetch_encoder("whisper-huge")
    with pytest.raises(PhonotrellisError, match=r"model\.safetensors: cannot read"):
        fetch_encoder(tmp_path)
    with pytest.raises(PhonotrellisError, match="whisper-base has layers 1 to 6, and no layer 7"):
        fetch_encoder("whisper-base", 7)
    (tmp_path / "config.json").write_text(json.dumps({"encoder_attention_heads": 4}))
    with pytest.raises(PhonotrellisError, match="attention heads"):
        fetch_encoder(save_checkpoint(tmp_path, TENSORS))


def test_the_real_whisper_tiny(tmp_path, monkeypatch, gun):
    tensors, read = {}, Checkpoint.tensors

    def remember(checkpoint, part):
        found, checksum = read(checkpoint, part)
        prefix = "" if part == STEM else f"layers.{part}."
        tensors.update({prefix + name: tensor for name, tensor in found.items()})
        return found, checksum

    monkeypatch.setattr(Checkpoint, "tensors", remember)
    monkeypatch.setattr(whisper_weights, "cache_folder", lambda: tmp_path)
    try:
        encoder = fetch_encoder(NAME)
    except HubUnreachable as error:
        pytest.skip(str(error))
    # Built-in models rely on every machine's rounding the weights in just this way.
    assert digest(encoder) == "29c5d504b7c58735"
    samples = gun[0] * (0.5 / abs(gun[0]).max())
    errors = list(
        map(relative_error, encoder.encode_layers(samples), float_layers(tensors, samples))
    )
    assert len(errors) == 4
    assert max(errors) < 0.12
