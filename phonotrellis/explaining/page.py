"""An explanation as one HTML page: the picture with a moving playhead, the audio and the table."""

import io
from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile

from phonotrellis.outputs.escapes import one_line
from phonotrellis.plots.speech import HEARD, RIVAL, plot_explanation, rendered

if TYPE_CHECKING:
    from phonotrellis.explaining.explanation import Explanation

_PIXELS_AN_INCH = 96
_STYLE = f"""
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1d232a; background: #fff;
  max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }}
h1 {{ font-size: 1.5rem; line-height: 1.3; margin: 0; color: {HEARD}; overflow-wrap: anywhere; }}
h2 {{ font-size: 1.1rem; margin: 1.5rem 0 .3rem; }}
p {{ margin: .4rem 0; overflow-wrap: anywhere; }}
.rival {{ color: {RIVAL}; font-weight: 600; }}
.note {{ color: #59636e; font-size: .875rem; }}
audio {{ width: 100%; margin-top: .6rem; }}
.scroll {{ overflow-x: auto; }}
#picture {{ position: relative; }}
#picture svg {{ display: block; width: 100%; height: auto; }}
#clock, #playhead, #picture button {{ position: absolute; }}
#clock {{ cursor: crosshair; }}
#playhead {{ top: 0; bottom: 0; border-left: 2px solid #d1242f; pointer-events: none; }}
#picture button {{ border: 0; padding: 0; background: none; cursor: pointer; }}
#picture button:hover, #picture button:focus-visible {{ outline: 2px solid #1d232a; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .15rem .9rem; text-align: right; border-bottom: 1px solid #e3e7eb; }}
.words {{ text-align: left; }}
.differs {{ background: #fff5dc; }}
tr:last-child {{ font-weight: 600; }}
"""
_SCRIPT = """
const [audio, clock, playhead] = document.querySelectorAll("audio, #clock, #playhead");
const view = clock.closest(".scroll");
let stop = Infinity;
function play(start, end) {
  audio.currentTime = start;
  stop = end;
  audio.play();
}
function follow() {
  if (audio.currentTime >= stop) audio.pause();
  playhead.style.left = `${100 * audio.currentTime / audio.duration}%`;
  if (audio.paused) return;
  const x = playhead.getBoundingClientRect().left - view.getBoundingClientRect().left;
  if (x < 0 || x > view.clientWidth) view.scrollLeft += x - 40;
  requestAnimationFrame(follow);
}
audio.onplay = audio.onseeked = follow;
audio.onpause = () => { stop = Infinity; };
clock.onclick = event => play(audio.duration * event.offsetX / clock.clientWidth, Infinity);
for (const word of document.querySelectorAll("#picture button"))
  word.onclick = () => play(+word.dataset.start, +word.dataset.end);
"""
# The page holds users' words, so it may run only its own script and may fetch nothing.
_POLICY = (
    "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'; "
    f"script-src 'sha256-{b64encode(sha256(_SCRIPT.encode()).digest()).decode()}'"
)


def page(explanation: "Explanation") -> str:
    """The whole page. It is made to be passed on, so it names the file without its folders."""
    heard, rival = _text(explanation.heard.text or "(silence)"), ""
    if explanation.rival:
        words = _text(explanation.rival.text or "(silence)")
        rival = f'<p>against <span class="rival">{words}</span></p>'
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Why: {heard}</title>
<style>{_STYLE}</style>
<p class="note">{_text(Path(explanation.result.path).name)}</p>
<h1>{heard}</h1>
{rival}
<p id="verdict">{_text(explanation.verdict)}</p>
<audio controls src="data:audio/wav;base64,{_wave(explanation)}"></audio>
<p class="note">Click a word to hear it, or anywhere else in the picture to play from there.</p>
<div class="scroll">{_picture(explanation)}</div>
<h2>Word by word</h2>
<p class="note">{_text(explanation.legend)}</p>
<div class="scroll"><table>{_table(explanation)}</table></div>
<script>{_SCRIPT}</script>
</html>
"""


def _text(text: str) -> str:
    return escape(one_line(text))


def _wave(explanation: "Explanation") -> str:
    """The samples that the recogniser heard, brought to a level that is easy to listen to."""
    samples, file = explanation.samples, io.BytesIO()
    soundfile.write(file, 0.7 * samples / np.abs(samples).max(), explanation.rate, format="WAV")
    return b64encode(file.getvalue()).decode()


def _picture(explanation: "Explanation") -> str:
    """The drawing, under a layer for the playhead and a button for each word."""
    figure = plot_explanation(explanation, titled=False)
    drawing = rendered(figure, "svg").decode()
    panels = {axes.get_label(): axes for axes in figure.axes}

    def place(left: float, bottom: float, right: float, top: float) -> str:
        sizes = f"width:{right - left:.3%};height:{top - bottom:.3%}"
        return f'style="left:{left:.3%};bottom:{bottom:.3%};{sizes}"'

    first, last = panels["sound"].get_position(), panels["paths"].get_position()
    whole = place(last.x0, last.y0, first.x1, first.y1)
    layers = [f'<div id="clock" {whole}><div id="playhead"></div></div>']
    for name, reading in ("heard", explanation.heard), ("rival", explanation.rival):
        for span in [span for span in reading.spans if span.word] if reading else []:
            times = np.array([span.phones[0].start, span.phones[-1].end])
            box = panels[name].get_position()
            left, right = np.interp(times, panels[name].get_xlim(), box.intervalx)
            start, end = times - explanation.start
            title = _text(f"{span.word}: {' '.join(phone.phone for phone in span.phones)}")
            layers.append(
                f'<button title="{title}" data-start="{start:.3f}" data-end="{end:.3f}" '
                f"{place(left, box.y0, right, box.y1)}></button>"
            )
    width = f'style="min-width:{0.85 * _PIXELS_AN_INCH * figure.get_figwidth():.0f}px"'
    return f'<div id="picture" {width}>{drawing[drawing.index("<svg") :]}{"".join(layers)}</div>'


def _table(explanation: "Explanation") -> str:
    lines = []
    for number, cells in enumerate(explanation.cells()):
        tag = "td" if number else "th"
        differs = number and explanation.rival and (cells[-1] or cells[1] != cells[4])
        lines.append('<tr class="differs">' if differs else "<tr>")
        for column, cell in enumerate(cells):
            kind = ' class="words"' if column in explanation.WORD_COLUMNS else ""
            lines.append(f"<{tag}{kind}>{_text(cell)}</{tag}>")
        lines.append("</tr>\n")
    return "".join(lines)
