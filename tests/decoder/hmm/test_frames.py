"""pandas in, pandas out."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from phonotrellis import (
    HMM,
    Categorical,
    FactoredHMM,
    Gaussian,
    GaussianRegression,
    LogLikelihoods,
    PhonotrellisError,
    Poisson,
    SemiMarkovHMM,
    Sensors,
    Variable,
    load_hmm,
    plot_beliefs,
    plot_trellis,
    save_hmm,
)

pd = pytest.importorskip("pandas")

START, MOVES = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]]
MODEL = HMM(START, MOVES, Gaussian([[0, 5], [3, 1]], [[1, 2], [1, 0.5]]), states=["calm", "wild"])
VALUES = MODEL.sample(60, seed=0)[1]
FRAME = pd.DataFrame(VALUES, pd.date_range("2020-01-01", periods=60), ["wind", "rain"])
SWAPPED = FRAME[["rain", "wind"]]


def test_a_frame_or_a_series_is_one_sequence():
    expected = HMM.learn([VALUES], 2).log_likelihoods
    assert HMM.learn(FRAME, states=2).log_likelihoods == expected
    assert MODEL.fit(FRAME).log_likelihoods == MODEL.fit([VALUES]).log_likelihoods
    assert (
        HMM.learn(FRAME["wind"], 2).log_likelihoods == HMM.learn([VALUES[:, 0]], 2).log_likelihoods
    )
    words = pd.Series(["yes", "no", pd.NA, "yes"])
    assert HMM.learn(words, 1, "categorical").model.emissions.symbols == ("no", "yes")
    for labels in (words.fillna("no"), ["yes", "no", "no", "yes"], [["yes", "no", "no", "yes"]]):
        assert HMM.from_labels(FRAME[:4], labels, "gaussian").states == ("no", "yes")


def test_groups_and_a_series_of_lists_are_many_sequences():
    halves = np.arange(60) // 30
    expected = MODEL.log_likelihood_each(np.split(VALUES, 2))
    assert_array_equal(MODEL.log_likelihood_each(FRAME.groupby(halves)), expected)
    lists = pd.Series(VALUES.reshape(2, 30, 2).tolist())
    assert_array_equal(MODEL.log_likelihood_each(lists), expected)


@pytest.mark.parametrize("options", [{}, {"as_index": False}])
def test_the_column_of_a_groupby_is_no_observation_unless_it_is_selected(options):
    sites = FRAME.assign(site=np.arange(60) // 30).groupby("site", **options)
    fit = HMM.learn(sites, 2, iterations=2)
    assert fit.model.columns == ("wind", "rain")
    assert fit.log_likelihoods == HMM.learn(np.split(VALUES, 2), 2, iterations=2).log_likelihoods
    model = HMM.learn(sites[["wind"]], 1, "regression", covariates=sites[["site"]]).model
    assert (model.columns, model.covariate_columns) == (("wind",), ("site",))


def test_a_tracker_reads_dictionaries_and_named_tuples_by_name():
    model = replace(MODEL, columns=["wind", "rain"])
    for row in next(SWAPPED.itertuples()), SWAPPED.iloc[0].to_dict():
        assert_allclose(model.tracker().step(row), MODEL.filter(VALUES)[0])
    with pytest.raises(PhonotrellisError, match="no column 'rain'"):
        model.tracker().step({"wind": 1})


def test_labels_in_another_order_are_refused():
    labels = MODEL.viterbi(FRAME)[0]
    with pytest.raises(PhonotrellisError, match="labels' index is in another order"):
        HMM.from_labels(FRAME, labels.sort_values(), "gaussian")
    assert HMM.from_labels(FRAME, labels.reset_index(drop=True), "gaussian").columns


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "object", "category"])
@pytest.mark.parametrize(
    "emissions", [Categorical(MOVES), Poisson([1, 2]), Gaussian([0, 1], [1, 1])], ids=type
)
def test_na_is_missing(emissions, dtype):
    model = HMM(START, MOVES, emissions)
    series = pd.Series([1, pd.NA, 0], dtype=dtype)
    for steps in (series, series.to_frame("x"), [1, pd.NA, 0]):
        assert_allclose(model.smooth(steps), model.smooth([1, None, 0]))
    assert_allclose(model.tracker().step(pd.NA), START)


def test_columns_are_matched_by_name_after_fitting_and_saving(tmp_path):
    fit = HMM.learn([FRAME[:30], SWAPPED[30:]], 2)
    assert fit.log_likelihoods == HMM.learn(np.split(VALUES, 2), 2).log_likelihoods
    save_hmm(fit.model, tmp_path / "weather.hmm")
    for model in (load_hmm(tmp_path / "weather.hmm"), MODEL.fit(FRAME).model):
        assert model.columns == ("wind", "rain")
        assert_array_equal(model.smooth(SWAPPED.assign(town="Ely")), model.smooth(VALUES))
        assert_allclose(model.tracker().step(SWAPPED.iloc[0]), model.filter(VALUES)[0])
        with pytest.raises(PhonotrellisError, match="no column 'rain'"):
            model.filter(FRAME.rename(columns={"rain": "snow"}))
    assert len(set(MODEL.log_likelihood_each([FRAME, SWAPPED]))) == 1


def test_sensors_and_log_likelihoods_are_matched_by_name():
    frame = FRAME.assign(sky=["grey", "blue", None] * 20)
    model = HMM.learn(frame, 2, {"sky": "categorical", "wind": "gaussian"}, iterations=2).model
    assert_allclose(model.tracker().step(frame.iloc[0]), model.filter(frame).iloc[0])
    with pytest.raises(PhonotrellisError, match="no column 'sky'"):
        model.filter(FRAME)
    listed = replace(MODEL, emissions=Sensors([Gaussian([0, 3], [1, 1]), Gaussian([5, 1], [2, 1])]))
    listed = listed.fit(FRAME, iterations=0).model
    assert listed.log_likelihood(SWAPPED) == listed.log_likelihood(VALUES)
    own, scores = replace(MODEL, emissions=LogLikelihoods()), FRAME.set_axis(MODEL.states, axis=1)
    assert_array_equal(own.smooth(scores[["wild", "calm"]]), own.smooth(VALUES))


def test_results_keep_the_index():
    stays = SemiMarkovHMM(START, 1 - np.eye(2), MODEL.emissions, MOVES, states=MODEL.states)
    for model in (MODEL, stays):
        expected = pd.DataFrame(model.smooth(VALUES), FRAME.index, ["calm", "wild"])
        pd.testing.assert_frame_equal(model.smooth(FRAME), expected)
        pd.testing.assert_frame_equal(model.smooth_each([VALUES, FRAME])[1], expected)
        path, score = model.viterbi(FRAME)
        names = model.names(path)
        others = model.likeliest_states(FRAME), model.viterbi_each(FRAME)[0][0], model.filter(FRAME)
        for result in (path, names, *others, model.sample_posterior(FRAME, 2).T):
            assert result.index.equals(FRAME.index)
        assert list(names) == model.names(model.viterbi(VALUES)[0])
        assert_allclose([model.log_joint(each, FRAME) for each in (path, names)], score)
        assert model.predict(FRAME)["wild"] == model.predict(VALUES)[1]
    factored = FactoredHMM({"sea": Variable(START, MOVES, values=MODEL.states)}, MODEL.emissions)
    pd.testing.assert_frame_equal(factored.smooth(FRAME)["sea"], MODEL.smooth(FRAME))
    assert factored.names(factored.viterbi(FRAME)[0])["sea"].index.equals(FRAME.index)


def test_covariates_are_matched_by_name_and_index():
    gusts = (FRAME @ [2, -1] + np.sin(np.arange(60))).rename("gust")
    model = HMM.learn(gusts, 1, "regression", covariates=FRAME).model
    assert isinstance(model.emissions, GaussianRegression)
    assert_allclose(model.emissions.coefficients, [[[2, -1]]], atol=0.1)
    expected = model.log_likelihood(gusts.to_numpy(), covariates=VALUES)
    assert model.log_likelihood(gusts, covariates=SWAPPED.assign(town="Ely")) == expected
    for drawn in model.sample(60, covariates=FRAME):
        assert drawn.index.equals(FRAME.index)
    for call in (model.smooth, model.fit):
        with pytest.raises(PhonotrellisError, match="index differs"):
            call(gusts, covariates=FRAME[::-1])


def test_dates_are_not_observations():
    for steps in (FRAME.reset_index(), FRAME.index.to_series()):
        with pytest.raises(PhonotrellisError, match="must be real numbers"):
            HMM.learn(steps, 2)
    with pytest.raises(PhonotrellisError, match="the column 'town' of the observations"):
        HMM.learn(FRAME.assign(town="Ely"), 2)


def test_plots_take_frames():
    axes = plot_beliefs(MODEL.smooth(FRAME)).axes[0]
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["calm", "wild"]
    assert_array_equal(axes.lines[0].get_xdata(), FRAME.index)
    years = pd.DataFrame(np.full((3, 10), 0.1), [2000, 2001, 2002])
    assert plot_beliefs(years).axes[0].get_xlim() == (1999.5, 2002.5)
    line = plot_trellis(MODEL, FRAME[:4]).axes[0].lines[0]
    assert_array_equal(line.get_ydata(), MODEL.viterbi(VALUES[:4])[0])


def test_pandas_is_not_imported():
    code = "import sys, phonotrellis as p; p.HMM.learn([[1, 2]], 2); print('pandas' in sys.modules)"
    root = __file__.rsplit("tests", 1)[0]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"False"
