"""Pictures of a general HMM's results. Each function returns a figure: call its `savefig`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm import HMM
from phonotrellis.decoder.hmm.inputs import checks, frames
from phonotrellis.errors import PhonotrellisError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIZE = (6.0, 2.8)  # Inches.
_SHADES, _HIGHLIGHT, _WALL = "Blues", "tab:red", "0.35"
_MOST_LINES = 8  # More states than this are easier to read as an image.
_MOST_NAMES = 30
_MOST_NUMBERS = 100  # Nodes or cells with room for a number in each.
_MOST_NODES = 20_000
_LEAST_WRITTEN = 0.005


def _canvas(axes: "Axes | None") -> tuple["Figure", "Axes"]:
    from matplotlib.figure import Figure  # Unlike pyplot, this needs no display and keeps no state.

    axes = axes or Figure(figsize=_SIZE, layout="constrained").subplots()
    return axes.figure.figure, axes


def _text(names: Iterable[Any]) -> list[str]:
    """matplotlib would read the text between two dollar signs as a formula."""
    return [str(name).replace("$", r"\$") for name in names]


def _label_steps(axes: "Axes") -> None:
    axes.set_xlabel("step")
    axes.locator_params(axis="x", integer=True)


def _ordered_index(table: Any) -> Any:
    """A data frame's index, if it is dates or numbers in order, and not just the steps."""
    if not frames.is_pandas(table) or (index := table.index).dtype.kind not in "Miuf":
        return None
    return (
        index
        if index.is_monotonic_increasing and not np.array_equal(index, range(len(index)))
        else None
    )


def _label_states(axes: "Axes", names: Sequence[str]) -> None:
    if len(names) <= _MOST_NAMES:
        axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)


def plot_trellis(
    model: HMM,
    observations: Any,
    *,
    actions: Any = None,
    covariates: Any = None,
    axes: "Axes | None" = None,
) -> "Figure":
    """Draw Viterbi's trellis: each node's log-probability and back-pointer, and the best path.

    Args:
        model: The model.
        observations: One sequence.
        actions: The action for each move, if the model has actions.
        covariates: A row for each step, if the model has covariates.
        axes: Where to draw. By default, a new figure.

    Returns:
        The figure.

    Raises:
        PhonotrellisError: If the trellis is empty or has over 20,000 nodes.
    """
    from matplotlib.collections import LineCollection

    path = np.asarray(model.viterbi(observations, actions=actions, covariates=covariates)[0])
    if not 0 < len(path) * len(model.start) <= _MOST_NODES:
        raise PhonotrellisError(
            f"a trellis of {len(path)} steps by {len(model.start)} states cannot be drawn; "
            f"it needs 1 to {_MOST_NODES:,} nodes, so pass a slice, or use plot_beliefs"
        )
    tables = model.viterbi_table(observations, actions=actions, covariates=covariates)
    table, back = map(np.asarray, tables)
    figure, axes = _canvas(axes)
    arcs = [
        [(step - 1, back[step, state]), (step, state)] for step, state in np.argwhere(back >= 0)
    ]
    axes.add_collection(LineCollection(arcs, colors="0.7", linewidths=1, zorder=1))
    axes.plot(path, color=_HIGHLIGHT, linewidth=2.5, zorder=2)
    steps, states = np.nonzero(table > -np.inf)
    if len(path) <= _MOST_NUMBERS**0.5 and table.size <= _MOST_NUMBERS:
        for step, state in zip(steps.tolist(), states.tolist(), strict=True):
            edge = _HIGHLIGHT if path[step] == state else "0.6"
            box = {"boxstyle": "round", "facecolor": "white", "edgecolor": edge}
            number = f"{table[step, state]:.2f}"
            axes.text(step, state, number, ha="center", va="center", size=8, bbox=box)
    else:
        axes.scatter(steps, states, s=6, color="0.5", zorder=1)
    axes.set_xlim(-0.5, len(path) - 0.5)
    _label_steps(axes)
    _label_states(axes, _text(model.states or range(len(model.start))))
    return figure


def plot_beliefs(
    beliefs: ArrayLike, *, states: Iterable[Any] | None = None, axes: "Axes | None" = None
) -> "Figure":
    """Draw state probabilities over time: a line for each of a few states, or else an image.

    Args:
        beliefs: Steps by states, as `filter` and `smooth` return them. A data frame is drawn
            against its index, if that is dates or numbers in order.
        states: Names for the legend. By default, a data frame's columns.
        axes: Where to draw. By default, a new figure.

    Returns:
        The figure.
    """
    states = frames.column_names(beliefs) if states is None else states
    index = _ordered_index(beliefs)
    beliefs = checks.parameters(beliefs, "beliefs", ["steps", "states"])
    times = np.arange(len(beliefs)) if index is None else index
    count = beliefs.shape[1]
    names = _text(checks.Names("state", count, states).spell(range(count)))
    figure, axes = _canvas(axes)
    if count <= _MOST_LINES:
        lines = axes.plot(
            times, beliefs, "o-" if len(beliefs) <= _MOST_NAMES else "-", markersize=4
        )
        axes.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        axes.set(ylim=(-0.03, 1.03), ylabel="probability")
    else:
        if index is None:
            image: Any = axes.imshow(beliefs.T, cmap=_SHADES, vmin=0, aspect="auto")
        else:  # Its steps may be uneven.
            image = axes.pcolormesh(index, np.arange(count), beliefs.T, cmap=_SHADES, vmin=0)
        figure.colorbar(image, ax=axes, label="probability")
        _label_states(axes, names)
    if index is None:
        _label_steps(axes)
    else:
        axes.set_xlabel(_text([index.name or ""])[0])
        axes.tick_params(axis="x", labelrotation=30 * (index.dtype.kind == "M"))
    return figure


def plot_grid(belief: ArrayLike, cells: ArrayLike, *, axes: "Axes | None" = None) -> "Figure":
    """Draw one distribution over states on a map.

    Args:
        belief: The probability of each state.
        cells: Each state's row and column. Other squares are drawn as walls.
        axes: Where to draw. By default, a new figure.

    Returns:
        The figure.
    """
    from matplotlib import colormaps

    belief = checks.parameters(belief, "belief", ["states"])
    places = checks.parameters(cells, "cells")
    if places.shape != (len(belief), 2):
        raise PhonotrellisError(
            f"cells has shape {places.shape}; "
            f"give a row and a column for each of {len(belief)} states"
        )
    whole = (places >= 0) & (places % 1 == 0)
    checks.require(whole, places, "cells", "rows and columns are whole numbers from 0")
    rows, columns = places.astype(int).T
    grid = np.full((rows.max() + 1, columns.max() + 1), np.nan)
    grid[rows, columns] = 0
    np.add.at(grid, (rows, columns), belief)  # States may share a cell, such as one per heading.
    figure, axes = _canvas(axes)
    axes.imshow(grid, cmap=colormaps[_SHADES].with_extremes(bad=_WALL), vmin=0)
    if grid.size <= _MOST_NUMBERS:
        for row, column in np.argwhere(grid >= _LEAST_WRITTEN):
            colour = "white" if grid[row, column] > np.nanmax(grid) / 2 else "black"
            number = f"{grid[row, column]:.2f}"
            axes.text(column, row, number, ha="center", va="center", size=7, color=colour)
    axes.set(xticks=[], yticks=[])
    return figure


def plot_particles(
    positions: ArrayLike, weights: ArrayLike | None = None, *, axes: "Axes | None" = None
) -> "Figure":
    """Draw particles: a histogram of one coordinate, or dots whose area is their weight.

    Args:
        positions: One or two coordinates for each particle.
        weights: Each particle's weight. By default they are equal.
        axes: Where to draw. By default, a new figure.

    Returns:
        The figure.
    """
    points = checks.parameters(positions, "positions")
    points = points.reshape(-1, 1) if points.ndim < 2 else points
    shares = np.ones(len(points)) if weights is None else checks.parameters(weights, "weights")
    if points.shape[1:] not in [(1,), (2,)] or shares.shape != (len(points),):
        raise PhonotrellisError(
            f"positions has shape {points.shape} and weights {shares.shape}; "
            "give one or two coordinates and one weight for each particle"
        )
    figure, axes = _canvas(axes)
    if points.shape[1] == 1:
        axes.hist(points[:, 0], bins=40, weights=shares / shares.sum(), color=_HIGHLIGHT)
        axes.set_ylabel("probability")
    else:
        areas = 6 * shares / shares.mean()
        axes.scatter(points[:, 0], points[:, 1], s=areas, color=_HIGHLIGHT, alpha=0.4, linewidths=0)
    return figure
