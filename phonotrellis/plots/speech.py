"""The picture of an explanation: panels that share the recording's clock."""

import io
import logging
import textwrap
import warnings
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MultipleLocator
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from rich.cells import cell_len

from phonotrellis.outputs.escapes import one_line

if TYPE_CHECKING:
    from phonotrellis.explaining import Explanation
    from phonotrellis.explaining.beam import RivalWord
    from phonotrellis.explaining.readings import Reading

_log = logging.getLogger(__name__)
HEARD, RIVAL = "#0b5cad", "#b8480a"
_INK, _FAINT, _SOUND, _LANGUAGE = "#1d232a", "#59636e", "#8a3fb5", "#16805a"
_BEAM = LinearSegmentedColormap.from_list("beam", ["#4b5966", "#b4bec7", "#eef1f4"])
# In inches. The clock runs slowly enough for the shortest phone to have room for its name.
_LEAST_WIDTH, _A_SECOND, _LEFT, _RIGHT, _BOTTOM, _GAP = 9.0, 2.6, 1.0, 1.45, 0.5, 0.1
_A_LANE, _A_PHONE, _A_LINE = 0.21, 0.115, 0.22
_MOST_LANES = 4
_DOTS_AN_INCH = 120
_WINDOW_SECONDS, _HOP_SECONDS, _DECIBELS = 0.008, 0.002, 45  # Short windows show the formants.
# matplotlib would read the text between two dollar signs as a formula.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def plot_explanation(explanation: "Explanation", *, titled: bool = True) -> Figure:
    """The spectrogram, both readings, the winner's lead, other rival words and the beam.

    Each of the figure's axes has a label: sound, heard, rival, lead, others, trellis or paths.
    """
    rival, lanes, phones = explanation.rival, _lanes(explanation), _phones(explanation)
    heights = {
        "sound": 1.4,
        "heard": 0.62,
        "rival": 0.62 if rival else 0,
        "lead": 1.35 if rival else 0,
        "others": _A_LANE * max(len(lanes), 2) if lanes else 0,
        "trellis": max(1.4, _A_PHONE * (len(phones) + 1)),
        "paths": 0.45,
    }
    title = textwrap.wrap(explanation.verdict, 115) if titled else []
    figure, panels = _panels(explanation, heights, _A_LINE * len(title))
    if titled:
        corner = _LEFT / figure.get_figwidth(), 1 - 1.2 * _GAP / figure.get_figheight()
        figure.text(*corner, "\n".join(title), va="top", size=11.5, color=_INK, **_PLAIN)
    _draw_spectrogram(panels["sound"], explanation)
    _draw_reading(panels["heard"], explanation.heard, rival, HEARD)
    if rival:
        _draw_reading(panels["rival"], rival, explanation.heard, RIVAL)
        _draw_lead(panels["lead"], explanation, rival)
    if lanes:
        _draw_lanes(panels["others"], lanes)
    _draw_trellis(panels["trellis"], explanation, phones)
    trellis = explanation.trellis
    panels["paths"].fill_between(trellis.times, trellis.paths, step="post", color="#b4bec7", lw=0)
    panels["paths"].set_ylim(0)
    _name(panels["paths"], "paths\nalive")
    return figure


def rendered(figure: Figure, kind: str) -> bytes:
    """A figure as "png", or as "svg" whose words are text that a browser sets in its own fonts."""
    file = io.BytesIO()
    unsigned: dict[str, Any] = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "savefig.bbox": None}),
        warnings.catch_warnings(record=True) as complaints,
    ):
        warnings.simplefilter("always")
        figure.savefig(file, format=kind, dpi=_DOTS_AN_INCH, metadata=unsigned)
    if kind == "png" and any("Glyph" in str(complaint.message) for complaint in complaints):
        _log.warning("the picture's font lacks some of these letters; an .html page shows them")
    return file.getvalue()


def _panels(
    explanation: "Explanation", heights: dict[str, float], headroom: float
) -> tuple[Figure, dict[str, Axes]]:
    seconds = len(explanation.samples) / explanation.rate
    heights = {name: height for name, height in heights.items() if height}
    inner = max(_LEAST_WIDTH, _A_SECOND * seconds)
    top = _BOTTOM + sum(heights.values()) + _GAP * len(heights)
    width, height = _LEFT + inner + _RIGHT, top + _GAP + headroom
    figure, panels = Figure((width, height), facecolor="white"), {}
    figure.set_layout_engine("none")
    for name, tall in heights.items():
        top -= tall + _GAP
        box = _LEFT / width, top / height, inner / width, tall / height
        axes = panels[name] = figure.add_axes(box, label=name)
        axes.set(xlim=(explanation.start, explanation.start + seconds), xticks=[])
        axes.tick_params(labelsize=8, colors=_FAINT, length=2)
        axes.spines[:].set_color("#d0d7de")
    axes.xaxis.set_major_locator(MultipleLocator(0.5 if seconds > 2 else 0.1))
    axes.set_xlabel("seconds", size=9, color=_FAINT)
    return figure, panels


def _beside(axes: Axes, text: str, height: float, offset: float, **style: Any) -> None:
    """Write in the left margin, or in the right one if `offset`, in points, is positive."""
    edge = float(offset > 0), height
    axes.annotate(text, edge, (offset, 0), "axes fraction", "offset points", va="center", **style)


def _name(axes: Axes, name: str, colour: str = _INK) -> None:
    _beside(axes, name, 0.5, 6 - 72 * _LEFT, size=9, color=colour)


def _box(
    axes: Axes, text: str, place: tuple[float, float, float, float], size: float, fill: Any
) -> None:
    """A labelled box at (start, end, bottom, top). A long label shrinks, and then turns."""
    start, end, bottom, top = place
    axes.add_artist(Rectangle((start, bottom), end - start, top - bottom, fc=fill, ec="white"))
    width, height = (
        72 * (axes.transData.transform([(start, bottom), (end, top)]) / axes.figure.dpi).T
    )
    across, up = np.ptp(width), np.ptp(height)
    letters = (0.72 if text.isupper() else 0.6) * max(1, cell_len(text))
    turned = across / letters < 0.7 * size and up > across
    size = max(4, min(size, (up if turned else across) / letters))
    middle = (start + end) / 2, (bottom + top) / 2
    style = {"ha": "center", "va": "center_baseline", "rotation_mode": "anchor", **_PLAIN}
    axes.text(*middle, one_line(text), size=size, rotation=90 * turned, color=_INK, **style)


def _draw_spectrogram(axes: Axes, explanation: "Explanation") -> None:
    width, hop = (round(s * explanation.rate) for s in (_WINDOW_SECONDS, _HOP_SECONDS))
    brightened = np.pad(np.diff(explanation.samples), width // 2)
    frames = sliding_window_view(brightened, width)[::hop] * np.hanning(width).astype(np.float32)
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames, 2 * width)) + 1e-12)
    loud = np.percentile(decibels, 99.8)
    extent = *axes.get_xlim(), 0, explanation.rate / 2000
    shades: dict[str, Any] = {"cmap": "Greys", "vmin": loud - _DECIBELS, "vmax": loud}
    axes.imshow(decibels.T, origin="lower", aspect="auto", extent=extent, **shades)
    _name(axes, "sound,\nkHz")


def _draw_reading(axes: Axes, reading: "Reading", other: "Reading | None", colour: str) -> None:
    """Words above their phones, in a stronger colour where the other reading has something else."""
    axes.set(ylim=(0, 1), yticks=[], frame_on=False)
    others = [span for span in (other or reading).spans if span.word]
    for span in reading.spans:
        if span.word:
            start, end = span.phones[0].start, span.phones[-1].end
            shared = any(
                o.word == span.word and o.phones[0].start < end and start < o.phones[-1].end
                for o in others
            )
            strength = 0.14 if shared else 0.42
            _box(axes, span.word, (start, end, 0.45, 1), 11, to_rgba(colour, strength))
            for phone in span.phones:
                place = phone.start, phone.end, 0, 0.45
                _box(axes, phone.phone, place, 7, to_rgba(colour, strength / 2))
    _name(axes, str(axes.get_label()), colour)


def _draw_lead(axes: Axes, explanation: "Explanation", rival: "Reading") -> None:
    """The winner's lead so far. The language has its say at the end of each row's words."""
    ends = explanation.trellis.times + explanation.trellis.step
    sound, steps = np.cumsum(explanation.heard.sounds - rival.sounds), np.zeros(len(ends))
    closes = [span.end - 1 for span in (*explanation.heard.spans, *rival.spans) if span.word]
    for row in explanation.rows:
        assert row.rival
        frame = max((close for close in closes if ends[close] < row.end + 1e-3), default=0)
        steps[frame] += row.heard.language - row.rival.language
    curves = [("sound", sound, _SOUND)]
    if np.isfinite(language := np.cumsum(steps)).all():
        curves += [("language", language, _LANGUAGE), ("total", sound + language, _INK)]
    axes.axhline(0, color="#d0d7de", lw=0.8)
    for name, curve, colour in curves[::-1]:
        axes.plot(ends, curve, color=colour, lw=2.4 if name == "total" else 1.4)
    axes.margins(y=0.12)
    low, high = axes.get_ylim()
    height = -np.inf
    for rank, (name, curve, colour) in enumerate(sorted(curves, key=lambda each: each[1][-1])):
        ceiling = 0.94 - 0.13 * (len(curves) - 1 - rank)
        height = min(max((curve[-1] - low) / (high - low), height + 0.13), ceiling)
        _beside(
            axes,
            f"{name} {curve[-1]:+z.1f}".replace("-", "−"),
            height,
            6,
            size=9,
            color=colour,
            weight="bold",
        )
    _name(axes, "lead\nover\nrival,\nnats")


def _lanes(explanation: "Explanation") -> list[list["RivalWord"]]:
    """The nearest rival words, each in the first lane that has room for it."""
    lanes: list[list[RivalWord]] = [[] for _ in range(_MOST_LANES)]
    for word in explanation.rival_words:
        for lane in lanes:
            if all(min(word.end, o.end) - max(word.start, o.start) < 1e-6 for o in lane):
                lane.append(word)
                break
    return [lane for lane in lanes if lane]


def _draw_lanes(axes: Axes, lanes: list[list["RivalWord"]]) -> None:
    axes.set(ylim=(max(len(lanes), 2), 0), yticks=[])
    for number, lane in enumerate(lanes):
        for word in lane:
            place = word.start, word.end, number, number + 1
            _box(axes, f"{word.word} −{word.behind:.0f}", place, 8, to_rgba(RIVAL, 0.14))
    _name(axes, "words\nthat lost")
    _beside(axes, "with the nats by\nwhich they lost", 0.5, 6, size=8, color=_FAINT)


def _phones(explanation: "Explanation") -> list[int]:
    """The phones of the two readings, in the order in which they are first heard."""
    readings = filter(None, (explanation.heard, explanation.rival))
    steps = np.stack([reading.steps for reading in readings], axis=1)
    return list(dict.fromkeys((steps.ravel() // explanation.trellis.states_per_phone).tolist()))


def _on_clock(explanation: "Explanation", values: NDArray[Any]) -> NDArray[np.float64]:
    """Values for each frame, spaced out with NaN where digital silence was left unheard."""
    times = explanation.trellis.times
    ticks = np.rint((times - times[0]) / explanation.trellis.step).astype(int)
    spaced = np.full((ticks[-1] + 1, *values.shape[1:]), np.nan)
    spaced[ticks] = values
    return spaced


def _draw_trellis(axes: Axes, explanation: "Explanation", phones: list[int]) -> None:
    """A row for each step of the readings' phones, and one for all other phones together."""
    trellis = explanation.trellis
    states = trellis.states_per_phone
    by_phone = trellis.behind.reshape(len(trellis.times), -1, states)
    rest = np.delete(by_phone, phones, axis=1).min(axis=1, initial=np.inf)
    behind = _on_clock(explanation, np.hstack([*by_phone.swapaxes(0, 1)[phones], rest]))
    times = trellis.times[0] + trellis.step * np.arange(len(behind) + 1)
    widest = min(trellis.width, max(1, behind[np.isfinite(behind)].max()))
    image = axes.imshow(
        np.ma.masked_invalid(behind.T),
        _BEAM,
        vmin=0,
        vmax=widest,
        aspect="auto",
        interpolation="nearest",
        extent=(times[0], times[-1], len(phones) + 1, 0),
    )
    row = np.zeros(len(trellis.phones))
    row[phones] = np.arange(len(phones))
    for reading, colour, name in (
        (explanation.rival, RIVAL, "rival"),
        (explanation.heard, HEARD, "heard"),
    ):
        if reading:
            path = row[reading.steps // states] + (reading.steps % states + 0.5) / states
            middles = times[:-1] + trellis.step / 2
            axes.plot(middles, _on_clock(explanation, path), color=colour, lw=1.3, label=name)
    names = [*(one_line(trellis.phones[phone]) for phone in phones), "others"]
    axes.set_yticks(np.arange(len(names)) + 0.5, names, size=7, **_PLAIN)
    _name(axes, "the\nbeam")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8, reverse=True)
    inches = axes.get_position().width * axes.figure.figure.get_figwidth()
    scale = axes.inset_axes((1 + 0.14 / inches, 0.03, 0.1 / inches, 0.55))
    bar = axes.figure.colorbar(image, cax=scale)
    bar.set_label("nats behind\nthe leader", size=8, color=_FAINT)
    scale.invert_yaxis()
    scale.tick_params(labelsize=7, colors=_FAINT, length=2)
    scale.spines[:].set_visible(False)
