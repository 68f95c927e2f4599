"""`phonotrellis decode`: recognition of files, or of audio on standard input."""

import os
import stat
import sys
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from phonotrellis.commands import _live, _options, _output
from phonotrellis.outputs.guard import lies_beside_recording
from phonotrellis.outputs.writing import Output
from phonotrellis.results import Result

if TYPE_CHECKING:
    from phonotrellis.recognizer import Recognizer

_STANDARD_INPUT = Result(path="-", name="stdin")
_BY_UTTERANCE = "tsv", "json", "trn"  # The other formats lay whole recordings out in time.


@click.command()
@click.argument("audio", type=_options.INPUT, nargs=-1, required=True)
@_options.tier
@_options.model
@click.option("--adapt", is_flag=True, help="Pool each speaker's files, and adapt to them.")
@_options.decoding
@click.option("--nbest", type=int, default=0, metavar="N", help="List the N best transcripts.")
@_options.channel
@click.option("--rate", type=int, metavar="HZ", help="Standard input is raw 16-bit mono audio.")
@_live.pause
@_options.output("tsv")
@_options.workers
def command(
    audio: tuple[str, ...],
    tier: tuple[str, ...],
    model: str | None,
    adapt: bool,
    nbest: int,
    channel: int | None,
    rate: int | None,
    pause: float | None,
    format: str,
    out: str | None,
    overwrite: bool,
    jobs: int | None,
    cluster: str | None,
    **options: Any,
) -> int:
    """Print the words heard in audio files, folders or manifests.

    `-` is standard input. If that is a live pipe, each utterance is printed as it ends.

    With --format textgrid or eaf, a recording's own file of that format is copied, with its empty
    segments or gaps filled in.
    """
    if "-" in audio:
        if len(audio) > 1 or cluster is not None:
            raise click.UsageError("give - on its own, without other audio or --cluster")
        if sys.stdin is None or sys.stdin.isatty():
            raise click.UsageError("- is standard input; pipe some audio into it")
    elif rate is not None or pause is not None:
        raise click.UsageError("--rate and --pause are for standard input; give - as the audio")
    from phonotrellis.corpora import find_audio
    from phonotrellis.outputs.recordings import join_recordings, recording_names
    from phonotrellis.recognizer import Recognizer

    how: Any = {"adapt": adapt, "nbest": nbest, "channel": channel, "jobs": jobs}
    if "-" in audio:
        output = Output(format, out, overwrite=overwrite, inputs=_output.inputs())
        output.expect([_STANDARD_INPUT.name])
        return _decode_input(Recognizer.load(model, **options), rate, pause, how, output)

    found = find_audio(*audio, tier=tier, fill=format if format in ("textgrid", "eaf") else "")
    # Decoding does not read the transcript beside a recording, so --overwrite may replace it.
    sources = () if out and lies_beside_recording(out) else found.sources
    output = Output(format, out, overwrite=overwrite, inputs=[*_output.inputs(), *sources])
    listed = found.utterances + (found.finished if format in ("textgrid", "eaf") else ())
    output.expect(recording_names(listed, f".{format}"))
    results = Recognizer.load(model, **options).decode_files(found, cluster=cluster, **how)
    if format not in _BY_UTTERANCE:
        finished = (Result(path=str(u.path), name=u.name) for u in listed[len(found.utterances) :])
        results = join_recordings(listed, chain(results, finished))
    return _output.write(results, output)


def _decode_input(
    recognizer: "Recognizer",
    rate: int | None,
    pause: float | None,
    how: dict[str, Any],
    output: Output,
) -> int:
    """Decode standard input: as a stream if it is a pipe of no stated length, or else whole."""
    from phonotrellis.audio.features.voice_activity import PAUSE_SECONDS
    from phonotrellis.audio.reading.sources import open_audio
    from phonotrellis.audio.reading.wave import Input, open_wave
    from phonotrellis.errors import PhonotrellisError

    source: Any = Input(sys.stdin.buffer)
    source.name, named = "<stdin>", _STANDARD_INPUT
    try:
        wave = open_wave(source, None)
    except PhonotrellisError as error:
        raise PhonotrellisError(f"standard input: {error}") from error
    open_ended = wave.length is None if wave else rate is not None
    live = open_ended and not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    if (live or pause is not None) and not (how["adapt"] or how["nbest"]):
        with open_audio(source, raw_rate=rate) as audio:
            stream = recognizer.stream(audio.rate, pause=pause or PAUSE_SECONDS, keep=False)
            blocks = audio.blocks(audio.rate, channel=how["channel"])
            return _live.transcribe(stream, blocks, output, named)
    result = recognizer.decode(source, rate, **how)
    return _output.write([replace(result, path=named.path, name=named.name)], output)
