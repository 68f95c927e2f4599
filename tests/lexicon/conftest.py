import pytest


@pytest.fixture
def damaged():
    """Yield copies of stored arrays, each with one array missing, cut, retyped or altered."""
    import numpy as np

    def copies(arrays):
        random = np.random.default_rng(0)
        for name, array in arrays.items():
            yield {key: value for key, value in arrays.items() if key != name}
            for wrong in array[..., :-1], array.astype(np.int64), array[None], array[..., ::-1]:
                yield arrays | {name: wrong.copy()}
            for _ in range(40 if array.size else 0):
                changed = array.copy()
                changed.flat[random.integers(array.size)] = random.choice([0, 1, 2, 10, 127, 255])
                yield arrays | {name: changed}

    return copies
