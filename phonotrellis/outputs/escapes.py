"""Keeping users' text from being read as syntax. `corpora.cues` undoes the escapes of subtitles."""

import html
import json
import re

from phonotrellis.corpora.cues import WORD_JOINER

# A spreadsheet takes these for the start of a formula or of a quoted cell.
_FORMULA = re.compile(r"""'*(?:"|[=+\-@].)""")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_ESCAPED = "%(?=[0-9A-F]{2})"
_SPECIAL_IN_ID = re.compile(rf"[\s()]|^[;*]|{_ESCAPED}|{_UNPRINTABLE.pattern}")
_SPECIAL_IN_WORD = re.compile(rf"[\s{{}};]|^@$|^\*\*|{_ESCAPED}|{_UNPRINTABLE.pattern}")
_SPECIAL_IN_SRT = re.compile(r"<|--(?=>)|\{|\\|\](?=:)")


def one_line(text: str) -> str:
    """Replace control characters and line breaks with spaces."""
    return _UNPRINTABLE.sub(" ", text)


def text_cell(text: str) -> str:
    """Put a spreadsheet's mark for text, an apostrophe, before what looks like a formula."""
    text = one_line(text).lstrip()
    return f"'{text}" if _FORMULA.match(text) else text


def read_text_cell(cell: str) -> str:
    """Undo `text_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def path_cell(path: str) -> str:
    """Return a path as one cell and no formula: a JSON string if it holds a tab or the like."""
    if _FORMULA.match(path) or path.startswith((" ", "#", "{", "[", ";")):
        path = f"./{path}"
    return json.dumps(path) if _UNPRINTABLE.search(path) else path


def read_path_cell(cell: str) -> str:
    """Undo `path_cell`, or the quotes that a spreadsheet puts around a cell."""
    if len(cell) < 2 or not cell[0] == cell[-1] == '"':
        return cell
    # Backslashes in a quoted Windows path are no escapes; ours begins with no drive or folder.
    if not re.match(r'"(?:[A-Za-z]:|\.{1,2})\\', cell):
        try:
            return str(json.loads(cell))
        except ValueError:
            pass
    return cell[1:-1].replace('""', '"')


def nist_id(name: str) -> str:
    """Percent-encode what would end an id in a trn or CTM file."""
    return _SPECIAL_IN_ID.sub(_percent_encoded, name)


def nist_word(word: str) -> str:
    """Percent-encode what sclite takes for alternatives, a tag, a comment or the empty word."""
    return word if word.isalnum() else _SPECIAL_IN_WORD.sub(_percent_encoded, word)


def read_nist(text: str) -> str:
    """Undo `nist_id` or `nist_word`."""
    if "%" not in text:
        return text
    return re.sub(
        "(?:%[0-9A-F]{2})+",
        lambda match: bytes.fromhex(match[0].replace("%", "")).decode(errors="surrogateescape"),
        text,
    )


def srt_cue(speaker: str, text: str) -> str:
    """Return a cue's text, after `[speaker]: ` if there is one.

    SubRip has no escapes, so an invisible word joiner breaks up tags, arrows and false labels.
    """
    speaker, text = (
        _SPECIAL_IN_SRT.sub(rf"\g<0>{WORD_JOINER}", each) for each in (one_line(speaker), text)
    )
    return f"[{speaker}]: {text}" if speaker else text


def vtt_cue(speaker: str, text: str) -> str:
    """Return a cue's text with WebVTT's escapes, in a voice span if there is a speaker."""
    speaker, text = (html.escape(each, quote=False) for each in (one_line(speaker), text))
    return f"<v {speaker}>{text}" if speaker else text


def _percent_encoded(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))
