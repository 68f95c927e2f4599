"""`phonotrellis record`: a corpus of prompted speech, from a microphone."""

import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from phonotrellis.commands import _live
from phonotrellis.errors import PhonotrellisError
from phonotrellis.outputs.files import replacing
from phonotrellis.outputs.guard import check_destination

if TYPE_CHECKING:
    from phonotrellis.audio.features.front_end import FrontEnd
    from phonotrellis.audio.features.voice_activity import Samples

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 1.0  # People who read aloud hesitate.
_MIN_SPEECH_SECONDS = 0.12  # Anything briefer is the click of a key.
_REVIEW = "Enter keeps it; a records it again, s skips it, q quits"


@click.command()
@click.argument("phrases")
@click.option("--out", metavar="FOLDER", required=True, help="The corpus to make or add to.")
@click.option("--speaker", metavar="NAME", default="me", show_default=True, help="Who is speaking.")
@click.option(
    "--times", type=click.IntRange(1, 1000), metavar="N", default=1, help="Takes of each phrase."
)
@click.option("--keep-all", is_flag=True, help="Go on to the next phrase without asking.")
@_live.device
@_live.pause
def command(
    phrases: str,
    out: str,
    speaker: str,
    times: int,
    keep_all: bool,
    device: str | None,
    pause: float | None,
) -> None:
    """Prompt for each line of PHRASES, and save what is said as a corpus to `adapt` to.

    Nothing is overwritten. The same command continues where it stopped.
    """
    from phonotrellis.audio.features.mfcc import Mfcc
    from phonotrellis.lexicon.grammar.compiling import read_phrase_lines

    if not speaker.strip() or speaker.startswith(".") or {"/", "\\"} & set(speaker):
        raise PhonotrellisError(f"the speaker {speaker!r} must be a plain name for a folder")
    folder = Path(out, speaker)
    wanted = [typed for typed, _ in read_phrase_lines(phrases)] * times
    missing = _not_yet_recorded(wanted, folder)
    done = len(wanted) - len(missing)
    if missing:
        check_destination(folder, "folder")
        microphone = _live.Microphone(device)
        front_end = Mfcc.at(microphone.rate)
        folder.mkdir(parents=True, exist_ok=True)
    for number, phrase in enumerate(missing, done + 1):
        answer = "a"
        while answer == "a":
            take = _take(microphone, front_end, f"[{number}/{len(wanted)}] Say: {phrase}", pause)
            answer = "k" if keep_all else _review()
        if answer == "q":
            break
        if answer == "k":
            _save(folder, phrase, take, microphone.rate)
            done += 1
    click.echo(f"{folder} has {done} of the {len(wanted)} recordings", err=True)


def _not_yet_recorded(wanted: list[str], folder: Path) -> list[str]:
    from phonotrellis.lexicon.text.files import read_text
    from phonotrellis.lexicon.text.normalising import normalise

    paired = (path for path in folder.glob("[!.]*.txt") if path.with_suffix(".wav").exists())
    recorded = Counter(tuple(normalise(read_text(path))) for path in paired)
    missing = []
    for phrase in wanted:
        recorded[words := tuple(normalise(phrase))] -= 1
        if recorded[words] < 0:
            missing.append(phrase)
    return missing


def _take(
    microphone: _live.Microphone, front_end: "FrontEnd", prompt: str, pause: float | None
) -> "Samples":
    """Return the first utterance after the prompt."""
    from phonotrellis.audio.features.voice_activity import Endpointer

    def is_speech(samples: "Samples") -> bool:
        frames = front_end.frames(samples)
        return bool(frames.speech.sum() * frames.step >= _MIN_SPEECH_SECONDS)

    endpointer = Endpointer(microphone.rate, pause=pause or _PAUSE_SECONDS)
    with microphone.opened() as blocks:
        click.echo(prompt, err=True)
        takes = (piece.samples for block in blocks for piece in endpointer.feed(block))
        take = next(filter(is_speech, takes))
    if (abs(take) > 0.99).mean() > 0.001:
        _log.warning("that was loud enough to distort; move back, or turn the microphone down")
    return take


def _review() -> str:
    choices = click.Choice(["k", "a", "s", "q"], case_sensitive=False)
    return str(
        click.prompt(_REVIEW, "k", type=choices, show_choices=False, show_default=False, err=True)
    )


def _save(folder: Path, phrase: str, take: "Samples", rate: int) -> None:
    import io

    import soundfile

    soundfile.write(wave := io.BytesIO(), take.clip(-1, 1), rate, "PCM_16", format="WAV")
    numbers = (int(path.stem) for path in folder.iterdir() if path.stem.isdecimal())
    transcript = folder / f"{max(numbers, default=0) + 1:04}.txt"
    # Creating it exclusively claims the number, even against another run in the same folder.
    with transcript.open("x", encoding="utf-8") as text:
        text.write(f"{phrase}\n")
    with replacing(transcript.with_suffix(".wav")) as file:
        file.write(wave.getvalue())
