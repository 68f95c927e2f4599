import numpy as np
import pytest

from phonotrellis.recognition.pauses import pause_scores


def test_a_pause_is_likelier_where_a_sentence_could_end():
    pausing, onward = pause_scores(np.array([-np.inf, -6, -3, -1, 0]), -3.0, 14.0)
    assert np.isfinite([pausing, onward]).all()
    assert (np.diff(pausing) > 0).all() and (np.diff(onward) < 0).all()
    assert [pausing[2], onward[2]] == pytest.approx([0, 0], abs=1e-5)
