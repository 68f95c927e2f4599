"""Reading stretches of a file on the Hugging Face hub by HTTP range requests."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from phonotrellis.errors import PhonotrellisError

ANSWER_SECONDS = 5.0  # For the hub's first answer, from looking up its name onwards.
STALL_SECONDS = 30.0  # For each later piece of a download.
_MOST_BYTES = 1 << 30


class HubUnreachable(PhonotrellisError):
    """An encoder has to be downloaded, and the Hugging Face hub does not give it."""


class HubFile:
    """The weights of one of OpenAI's models. No token and no telemetry is sent.

    Raises:
        HubUnreachable: Here or in `read`, if the hub is switched off, refuses, or is silent.
    """

    def __init__(self, name: str) -> None:
        import huggingface_hub

        self._name, self._hub = name, huggingface_hub
        self._url = huggingface_hub.hf_hub_url(f"openai/{name}", "model.safetensors")
        self._whole = b""
        self._advance: Callable[[int], None] = lambda size: None
        # A socket's timeout would not cover the name's look-up, and starts anew for each address.
        answer: Future[None] = Future()
        threading.Thread(target=self._knock, args=[answer], daemon=True).start()
        try:
            answer.result(ANSWER_SECONDS)
        except TimeoutError:
            raise self._unreachable(f"no answer in {ANSWER_SECONDS:g} seconds") from None

    def read(self, start: int, stop: int) -> bytes:
        """The bytes from `start` up to `stop`."""
        if not self._whole:
            content = bytearray()
            with self._request(start, stop) as response:
                for piece in response.iter_bytes():
                    content += piece
                    self._advance(len(piece))
                    if len(content) > _MOST_BYTES:
                        break
            if response.status_code == 206:
                return bytes(content)
            self._whole = bytes(content)  # A mirror may ignore ranges.
        return self._whole[start:stop]

    @contextmanager
    def progress(self, size: int) -> Iterator[None]:
        """Show a bar, if there is a terminal, while this many bytes are read."""
        from rich import progress
        from rich.console import Console

        columns = "{task.description}", progress.BarColumn(), progress.DownloadColumn()
        hidden = not (sys.stderr and sys.stderr.isatty())
        console = Console(stderr=True, quiet=hidden)
        with progress.Progress(
            *columns, console=console, redirect_stdout=False, disable=hidden
        ) as bar:
            task = bar.add_task(f"downloading {self._name}", total=size)
            self._advance = lambda size: bar.advance(task, size)
            yield

    def _knock(self, answer: Future[None]) -> None:
        try:
            with self._request(0, 8):
                pass
        except HubUnreachable as error:
            answer.set_exception(error)
        else:
            answer.set_result(None)

    @contextmanager
    def _request(self, start: int, stop: int) -> Iterator[Any]:
        headers = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        try:
            with self._hub.get_session().stream(
                "GET", self._url, headers=headers, follow_redirects=True, timeout=STALL_SECONDS
            ) as response:
                if response.status_code not in (200, 206):
                    raise OSError(f"HTTP status {response.status_code}")
                yield response
        except Exception as error:  # Which HTTP library raises it depends on the client's version.
            offline = self._hub.constants.HF_HUB_OFFLINE
            cause = " ".join(str(error).split()) or type(error).__name__
            raise self._unreachable("HF_HUB_OFFLINE is set" if offline else cause) from error

    def _unreachable(self, cause: str) -> HubUnreachable:
        return HubUnreachable(f"cannot download {self._name} from the Hugging Face hub: {cause}")
