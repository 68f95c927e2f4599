"""The examples and the plots."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from phonotrellis import (
    HMM,
    Categorical,
    PhonotrellisError,
    plot_beliefs,
    plot_grid,
    plot_particles,
    plot_trellis,
)

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(name):
        picture = tmp_path / "picture.png"
        monkeypatch.setattr(sys, "argv", [name, str(picture)])
        with np.printoptions():
            variables = runpy.run_path(str(EXAMPLES / name))
        assert picture.read_bytes().startswith(b"\x89PNG")
        return capsys.readouterr().out, variables

    return run


def test_umbrellas(run):
    printed, variables = run("umbrellas.py")
    for line in ("filtered: [0.818 0.883]", "smoothed: [0.883 0.883]", "before looking: 0.250"):
        assert line in printed
    rain, expected = 0.1, []
    for if_rain, if_dry in [(0.9, 0.2), (0.9, 0.2), (0.1, 0.8), (0.9, 0.2), (0.9, 0.2)]:
        rain = 0.7 * rain + 0.2 * (1 - rain)
        rain = rain * if_rain / (rain * if_rain + (1 - rain) * if_dry)
        expected.append(rain)
    assert_allclose(variables["drier"].filter(variables["seen"])[:, 0], expected)


def test_patient(run):
    printed, variables = run("patient.py")
    first = np.array([0.3 * 0.85 * 0.9 * 0.6, 0.6 * 0.4 * 0.3 * 0.6, 0.1 * 0.8 * 0.85 * 0.1, 0])
    assert_allclose(variables["beliefs"][0], first / first.sum())
    well = 1 - variables["beliefs"][1, :3] @ np.power([0.4, 0.8, 0.98], 3)
    assert f"with antibiotic: {well:.3f}" in printed
    assert "Likeliest history: mono mono" in printed


def test_robot(run):
    _, variables = run("robot.py")
    exact = variables["exact"].belief
    assert len(exact) == 22
    assert exact.argmax() == variables["path"][-1]
    assert_allclose(variables["swarm"].belief(22), exact, atol=0.08)


def test_markets(run):
    printed, variables = run("markets.py")
    assert (printed.count("True"), printed.count("False")) == (4, 0)
    settled = np.linalg.matrix_power(variables["market"].transitions, 1000)[0]
    assert f"bull {settled[0]:.3f}" in printed


def test_the_trellis_shows_the_best_path_and_names_stay_text():
    names = ["$\\oops$", "_hidden"]
    model = HMM([0.5, 0.5], [[0.6, 0.4], [0.4, 0.6]], Categorical(np.eye(2)), states=names)
    trellis = plot_trellis(model, [0, 1, 1])
    assert list(trellis.axes[0].lines[0].get_ydata()) == [0, 1, 1]
    lines = plot_beliefs(model.filter([0, 1]), states=names)
    assert len(lines.axes[0].get_legend().get_texts()) == 2
    for figure in (trellis, lines):
        figure.savefig(io.BytesIO())


def test_large_models_and_one_coordinate(random_model):
    model = random_model("categorical", 40)
    observations = model.sample(50, seed=0)[1]
    beliefs = model.filter(observations)
    assert_allclose(plot_beliefs(beliefs).axes[0].images[0].get_array(), beliefs.T)
    assert not plot_trellis(model, observations).axes[0].texts
    bars = plot_particles([0, 1, 1], [0.2, 0.3, 0.5]).axes[0].patches
    assert_allclose([bars[0].get_height(), bars[-1].get_height()], [0.2, 0.8])


def test_a_grid_adds_states_that_share_a_cell():
    image = plot_grid([0.2, 0.3, 0.5], [(0, 0), (0, 0), (1, 1)]).axes[0].images[0].get_array()
    assert image.tolist() == [[0.5, None], [None, 0.5]]
    with pytest.raises(PhonotrellisError, match="a row and a column for each of 2 states"):
        plot_grid([0.5, 0.5], [(0, 0)])
