"""What the scripts that fit constants share."""

import numpy as np
from scipy.optimize import minimize

from phonotrellis import Corpus, read_corpus


def split(path, every=1):
    """Every so many utterances of a corpus, as a part to train on and a quarter to test on.

    The quarter is of the speakers, unless there are too few of them.
    """
    utterances = read_corpus(path).utterances[::every]
    speakers = sorted({each.speaker for each in utterances})
    held = set(speakers[1::4])
    unseen = [u for u in utterances if u.speaker in held] if len(speakers) > 8 else utterances[::4]
    seen = sorted(set(utterances) - set(unseen), key=lambda each: each.name)
    return Corpus(tuple(seen), ()), Corpus(tuple(unseen), ())


def logistic_regression(evidence, outcomes):
    """The likeliest weights, given rows and true or false for each, in sets that count alike."""
    shares = np.concatenate([np.full(len(each), 1 / len(each)) for each in outcomes])
    rows = np.vstack(evidence) * np.where(np.concatenate(outcomes), -1, 1)[:, None]
    return minimize(lambda w: shares @ np.logaddexp(0, rows @ w), np.zeros(rows.shape[1])).x
