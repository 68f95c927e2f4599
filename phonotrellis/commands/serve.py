"""`phonotrellis serve`: speech recognition for other programs, over Wyoming or Vosk's protocol."""

from typing import Any

import click

from phonotrellis.commands import _live, _options
from phonotrellis.errors import PhonotrellisError
from phonotrellis.serving.addresses import Address


@click.command()
@click.option(
    "--wyoming", type=Address.parse, metavar="[HOST:]PORT", help="Serve Home Assistant's protocol."
)
@click.option(
    "--vosk", type=Address.parse, metavar="[HOST:]PORT", help="Serve vosk-server's protocol."
)
@_options.model
@_options.decoding
@_live.pause
@click.option(
    "--language",
    multiple=True,
    default=["en"],
    show_default=True,
    metavar="CODE",
    help="The model's language, as told to Wyoming's clients.",
)
@click.option(
    "--rate",
    type=click.IntRange(8000, 192_000),
    default=8000,
    show_default=True,
    metavar="HZ",
    help="The sample rate of Vosk's clients that state none.",
)
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Threads.  [default: every core]")
def command(
    wyoming: Address | None,
    vosk: Address | None,
    model: str | None,
    pause: float | None,
    language: tuple[str, ...],
    rate: int,
    jobs: int | None,
    **options: Any,
) -> None:
    """Recognise the audio that clients send, until Ctrl-C.

    Neither protocol has authentication. Without a HOST, only this machine can connect.
    """
    if not (wyoming or vosk):
        raise click.UsageError("give --wyoming PORT, --vosk PORT or both")
    try:
        from phonotrellis.serving.vosk import serving_vosk
        from phonotrellis.serving.wyoming import serving_wyoming
    except ImportError as error:
        raise PhonotrellisError(
            f"the server needs {error.name}; install it with: pip install 'phonotrellis[server]'"
        ) from error
    import asyncio

    from phonotrellis.parallel.workers import one_thread_each
    from phonotrellis.recognizer import Recognizer
    from phonotrellis.serving.server import run_until_signal
    from phonotrellis.serving.service import Limits, Service

    recognizer = Recognizer.load(model, **options)
    recognizer.stream(48_000)  # Load the compiled code now, so that no client waits for it.
    service, servers = Service(recognizer, Limits(), jobs, pause), {}
    if wyoming:
        servers["tcp"] = serving_wyoming(service, wyoming, language)
    if vosk:
        servers["ws"] = serving_vosk(service, vosk, rate)
    with one_thread_each():
        asyncio.run(run_until_signal(service, servers))
