"""Long recordings: intervals, channels and overlapping speakers, however each side is cut."""

import random
import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import jiwer
import pytest

from phonotrellis import Lexicon, PhonotrellisError, Result, Word, compare, score, write_results

FORMATS = "tsv", "trn", "json", "ctm", "textgrid", "eaf", "srt", "vtt"
VOCABULARY = ["the", "gun", "give", "me", "money", "all"]  # Few, so that alignments are ambiguous.


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def conversation(seed, style, count=6):
    """Turns, each a list of words. With `turns` they do not overlap."""
    chance, free, turns = random.Random(seed), {"ann": 0.0, "bob": 0.0, "cy": 0.0}, []
    for number in range(count):
        speaker = chance.choice(list(free)[: 2 if style == "channels" else 3])
        time = max(free.values()) if style == "turns" else free[speaker]
        time, words = round(time + chance.choice([0, 0.13, 1.07]), 2), []
        channel = 1 + (speaker == "bob") if style == "channels" else None
        for text in chance.choices(VOCABULARY, k=chance.randint(1, 6)):
            end = round(time + chance.uniform(0.15, 0.5), 2)
            words.append(Word(text, time, end, speaker=speaker, channel=channel))
            time = end
        free[speaker] = time
        turns.append((words[0].start, number, words))
    return [words for *_, words in sorted(turns)]


def text_of(words):
    return " ".join(word.word for word in words)


def whole(words):
    return Result(tuple(words), max(w.end for w in words), path="talk.wav", name="talk")


def written(results, format, name):
    out = name if format in ("textgrid", "eaf", "srt", "vtt") else f"{name}.{format}"
    shutil.rmtree(out, ignore_errors=True)
    write_results(results, format, out, overwrite=True)
    return out


def as_manifest(turns):
    rows = (
        f"talk.wav,{text_of(t)},{t[0].speaker},{t[0].start},{t[-1].end},{t[0].channel or ''}\n"
        for t in turns
    )
    Path("said.csv").write_text("path,text,speaker,start,end,channel\n" + "".join(rows))
    return "said.csv"


def as_stm(turns):
    rows = (
        f"talk {t[0].channel or 1} {t[0].speaker} {t[0].start} {t[-1].end} {text_of(t)}\n"
        for t in sorted(turns, key=lambda turn: turn[0].channel or 1)
    )
    Path("said.stm").write_text("".join(rows))
    return "said.stm"


@pytest.mark.parametrize("style", ["turns", "overlap", "channels"])
@pytest.mark.parametrize("seed", range(4))
def test_a_perfect_result_scores_zero(seed, style):
    turns = conversation(seed, style)
    words = [word for turn in turns for word in turn]
    anonymous = [replace(word, speaker="", channel=None) for word in words]
    manifest = as_manifest(turns)
    by_interval = [
        replace(whole(turn), name="talk" + f"-{number}" * (number > 1), start=turn[0].start)
        for number, turn in enumerate(turns, 1)
    ]
    timed = [written([whole(words)], f, f"said-{f}") for f in FORMATS[2:]]
    systems = {
        "turn by turn": [whole(words)],
        "speaker by speaker": [whole(sorted(words, key=lambda w: first(words, w.speaker)))],
        "interleaved": [whole(sorted(anonymous, key=lambda word: word.start))],
        "by interval": by_interval,
        "one speaker": [
            whole([replace(w, speaker="", utterance=r.name) for r in by_interval for w in r.words])
        ],
    }
    for system, results in systems.items():
        # Without speakers, subtitles cannot say whose an overlapping word is. Tiers need ids too.
        for format in FORMATS[: {"interleaved": 4, "one speaker": 6}.get(system)]:
            heard = written(results, format, f"heard-{format}")
            references = [manifest]
            if system != "by interval" or format in FORMATS[:3]:  # STM has no ids of intervals.
                references += [as_stm(turns), *timed * (system == "turn by turn")]
            for said in references:
                result = score(said, heard)
                found = result.errors, result.words, result.missing, result.extra
                assert found == (0, len(words), (), ()), (system, said, heard)
                if said in (manifest, "said.stm"):
                    assert result.speakers.keys() == {word.speaker for word in words}


def first(words, speaker):
    return [word.speaker for word in words].index(speaker)


def with_errors(words, seed, rate=0.3):
    chance, heard = random.Random(seed), []
    for word in words:
        count = chance.randrange(3) if chance.random() < rate else None
        step = (word.end - word.start) / (count or 1)
        heard += [word] * (count is None) + [
            replace(word, word=text, start=word.start + n * step, end=word.start + (n + 1) * step)
            for n, text in enumerate(chance.choices(VOCABULARY, k=count or 0))
        ]
    return heard


@pytest.mark.parametrize("seed", range(5))
def test_a_whole_recording_has_jiwers_errors_in_every_format(seed):
    turns = [[replace(w, speaker="ann") for w in t] for t in conversation(seed, "turns", 12)]
    words = [word for turn in turns for word in turn]
    heard = with_errors(words, seed)
    expected = jiwer.wer(text_of(words), text_of(heard))
    for format in FORMATS:
        result = score(as_manifest(turns), written([whole(heard)], format, f"heard-{format}"))
        assert (result.wer, result.sentences) == (pytest.approx(expected), 12)


@pytest.mark.parametrize("format", ["tsv", "trn", "json"])
def test_intervals_have_jiwers_errors(format):
    turns = conversation(0, "overlap", 30)
    heard = [with_errors(turn, seed) for seed, turn in enumerate(turns)]
    results = [
        Result(tuple(words), path="talk.wav", name="talk" + f"-{number}" * (number > 1))
        for number, words in enumerate(heard, 1)
    ]
    expected = jiwer.wer(list(map(text_of, turns)), list(map(text_of, heard)))
    assert score(as_manifest(turns), written(results, format, "h")).wer == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_overlap_has_the_fewest_errors_of_any_interleaving(seed):
    chance = random.Random(seed)
    ann, bob, heard = (chance.choices(VOCABULARY, k=chance.randint(2, 5)) for _ in range(3))

    @cache
    def fewest(i, j, k):
        if k == len(heard):
            return len(ann) - i + len(bob) - j
        ways = [1 + fewest(i, j, k + 1)]
        if i < len(ann):
            ways += [1 + fewest(i + 1, j, k), (ann[i] != heard[k]) + fewest(i + 1, j, k + 1)]
        if j < len(bob):
            ways += [1 + fewest(i, j + 1, k), (bob[j] != heard[k]) + fewest(i, j + 1, k + 1)]
        return min(ways)

    said = as_manifest([[Word(" ".join(t), 0, 2, speaker=s)] for s, t in [("a", ann), ("b", bob)]])
    assert score(said, {"talk": " ".join(heard)}).errors == fewest(0, 0, 0)


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
@pytest.mark.parametrize("style", ["turns", "channels"])
@pytest.mark.parametrize("seed", range(3))
def test_stm_and_ctm_agree_with_sclite(seed, style):
    turns = conversation(seed, style, 20)
    words = with_errors([word for turn in turns for word in turn], seed, 0.15)
    late = [replace(word, start=word.start + 0.1512, end=word.end + 0.1512) for word in words]
    turns[5] = [replace(turns[5][0], word="IGNORE_TIME_SEGMENT_IN_SCORING", end=turns[5][-1].end)]
    turns[8][0] = replace(turns[8][0], word=f"{{ {turns[8][0].word} / other words }}")
    said, heard = as_stm(turns), written([whole(late)], "ctm", "heard")
    command = ["sctk", "sclite", "-r", said, "stm", "-h", heard, "ctm", "-o", "rsum", "stdout"]
    row = re.search(r"\| Sum .*", subprocess.check_output(command, text=True))[0]
    sentences, count, *_, errors, wrong = map(int, re.findall(r"\d+", row)[:8])
    ours = score(said, heard)
    assert (ours.sentences, ours.words, ours.errors) == (sentences, count, errors)
    assert ours.wrong_sentences == wrong > 0


def test_each_channel_is_scored_on_its_own(write):
    said = write("c A 0.0 0.4 hi\nc A 1.0 0.4 there\nc B 0.5 0.4 good\nc B 1.5 0.4 day\n", "said")
    moved = "c 1 0.0 0.4 hi\nc 1 0.45 0.4 there\nc 2 0.5 0.4 good\nc 2 1.5 0.4 day\n"
    assert score(said, write(moved)).errors == 0
    swapped = moved.replace("c 1", "c B").replace("c 2", "c A")
    assert score(said, write(swapped)).substitutions == 4
    result = score(said, write("c A 0.0 0.4 hi\nc C 0.0 0.4 what\n"))
    assert (result.deletions, result.missing, result.extra) == (3, ("c-2",), ("c-3 channel 3",))


def test_one_transcript_of_a_call_takes_its_channels_turn_by_turn(write):
    heard = write(
        "c A 0.0 0.4 hi\nc A 1.0 0.4 there\nc B 0.5 0.4 good\nc B 1.2 0.4 day\nc A 3 1 bye"
    )
    assert score({"c": "hi there good day bye"}, heard).errors == 0
    assert score({"c": "there hi good day bye"}, heard).errors == 2


def test_nist_columns(write):
    said = write(';; LABEL "o"\ncall 1 ann 0.0 2.0 <o,f0,female> hello there\n', "said")
    heard = write("call 1 0.0 0.4 hello 0.9 lex ann\ncall 1 1.0 0.4 here NA lex ann\n", "heard")
    [utterance] = score(said, heard).utterances
    assert (utterance.speaker, utterance.reference) == ("ann", ["hello", "there"])
    assert utterance.errors == 1
    with pytest.raises(
        PhonotrellisError, match=r"bad\.stm:2: expected an id, a channel, a speaker"
    ):
        score(write("c 1 ann 0 1 a\nc ann 0 1 b\n", "bad.stm"), heard)


def test_the_order_of_turns_matters(write):
    said = write("path,text,speaker,start,end\nt.wav,a b,ann,0,1\nt.wav,c d,bob,1,2\n", "m.csv")
    assert score(said, {"t": "c d a b"}).errors == 4


def test_systems_that_cut_differently_can_be_compared(write):
    said = write("path,text,start,end\nt.wav,a b,0,1\nt.wav,c d,1,2\n", "m.csv")
    comparison = compare(said, {"t": "a b", "t-2": "c x"}, {"t.wav": "a b c d"})
    assert (comparison.difference, comparison.better) == (-0.25, 1)


def test_subtitles_as_others_write_them(write):
    srt = "1\n0:00:00,000 --> 0:00:01,000 X1:1\n{\\an8}<i>One,</i>\n- two\n2\n"
    srt += "00:00:01.000-->00:00:02.000\n\n3\n"
    vtt = "WEBVTT\n\nNOTE no words\n\nintro\n00:00.000 --> 00:01.000 align:start\n"
    vtt += "<v Ann>one <00:00.500><c>two</c>\n\nlast\n00:01.000 --> 00:02.000\n3\n"
    for path in write(srt, "a.srt"), write(vtt, "b.vtt"):
        assert score({"talk.wav": "one two 3"}, path).errors == 0
    with pytest.raises(PhonotrellisError, match=r"a\.srt:2: expected 00:01:02,500"):
        score({"a": "one"}, write("1\n00:00:00,000 -> 00:00:01,000\none\n", "a.srt"))


def test_silence_in_tiers_and_subtitles_is_deleted_words():
    for format in FORMATS[4:]:
        heard = written([Result(duration=1.0, name="talk")], format, format)
        assert score({"talk": "a b"}, heard).deletions == 2


def test_kaldi_text_takes_the_segments_beside_it(write):
    write("rec x.wav\n", "d/wav.scp")
    write("u1 rec 0 1\nu2 rec 1 2\n", "d/segments")
    said = write("u1 one\nu2 two\n", "d/text")
    assert score(said, write("rec 1 0.0 0.5 one\nrec 1 1.0 0.5 two\n")).errors == 0


def test_tiers_that_group_their_words_differently():
    def grid(name, start):
        words = Word("one", 0, 1), Word("in", start, start + 0.02), Word("two", 1.04, 2)
        return written([whole(words)], "textgrid", name)

    assert score(grid("a", 1.0), grid("b", 1.02)).errors == 0


def test_a_longer_pronunciation_stays_in_its_interval(write):
    said = write("path,text,start,end\nt.wav,go,0,1\nt.wav,him,0.5,1.5\n", "m.csv")
    heard = "t 1 0.0 0.5 G\nt 1 0.5 0.5 OW\nt 1 0.55 0.1 HH\nt 1 0.65 0.4 IH\nt 1 1.05 0.4 M\n"
    lexicon = Lexicon({"go": "G OW", "him": ["IH M", "HH IH M"]})
    assert score(said, write(heard), lexicon=lexicon, phones=True).per == 0
