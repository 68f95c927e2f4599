"""One way in to the tiers of Praat TextGrids and ELAN files."""

from pathlib import Path

from phonotrellis.corpora.elan import is_elan, read_elan
from phonotrellis.corpora.intervals import Tier
from phonotrellis.corpora.praat import read_textgrid

TIER_SUFFIXES = (".textgrid", ".eaf")


def read_annotations(path: Path, recording: Path | None = None) -> list[Tier]:
    """Read an ELAN file or, under any other suffix, a TextGrid. Times are the recording's."""
    return read_elan(path, recording) if is_elan(path.name) else read_textgrid(path)[2]
