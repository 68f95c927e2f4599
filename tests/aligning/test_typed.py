"""Transcripts as people type them: tags, numerals and speakers' labels, aligned and trained on."""

import random
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
import soundfile

from phonotrellis import Lexicon, Recognizer, check_corpus, read_corpus, train
from phonotrellis.aligning.graphs import chains, forgiving
from phonotrellis.lexicon.pronunciation.g2p import G2p
from phonotrellis.lexicon.pronunciation.spelling import Spelling
from phonotrellis.lexicon.text.readings import NOISE
from phonotrellis.lexicon.text.transcripts import Choice
from phonotrellis.parallel.workers import Workers
from phonotrellis.training import shards
from phonotrellis.training.augmentation import Copy
from phonotrellis.training.long_recordings import cut_long
from phonotrellis.training.material import choose_lexicon, gather
from phonotrellis.training.scripts import as_heard, deal, word_counts

SAID = "give me all your money i have a gun"
RELEASED = Path(__file__).parents[1] / "model/released/1.model"


@pytest.fixture(params=["own", "english", "released"])
def model(request):
    name = request.param
    return Recognizer.load(RELEASED) if name == "released" else request.getfixturevalue(name)


def test_a_graph_has_each_reading_and_no_mixture_of_them():
    ways = ("two", "oh", "one"), ("two", "hundred", "one"), ("two",), ("two", NOISE, "ten")
    sentence = dict(enumerate(["go", Choice("201", ways), Choice("[hm]"), "on"]))
    for graph, _, labels in chains([sentence], 1.0), forgiving(sentence, straying=False):
        found, pending = set(), [(0, (), 0.0)]
        while pending:
            state, words, score = pending.pop()
            if score + graph.final_weight[state] > -50:  # Less than a skip, or two noises.
                found.add(words)
            for arc in range(*graph.first_arc[state : state + 2]):
                word = labels[graph.arc_word[arc]].word
                if not word == NOISE in words:
                    pending.append(
                        (graph.arc_target[arc], (*words, word), score + graph.arc_weight[arc])
                    )
        wanted = product([*ways, ("two", "ten")], [(), (NOISE,)])
        wanted = {("go", *way, *noise, "on") for way, noise in wanted}
        assert found == {each for each in wanted if each.count(NOISE) < 2}


@pytest.mark.parametrize("tag", ["xxx", "((not clear)),"])
def test_a_tag_takes_the_speech_that_it_stands_for(model, demo, tag):
    plain = model.align(demo / "gun.flac", SAID).words
    result = model.align(demo / "gun.flac", f"give me {tag} i have a gun")
    give, me, noise, *rest = result.words
    assert (noise.word, [phone.phone for phone in noise.phones]) == (tag, ["spn"])
    assert (noise.start, noise.end) == pytest.approx((plain[2].start, plain[4].end), abs=0.15)
    assert [w.start for w in rest[1:]] == pytest.approx([w.start for w in plain[6:]], abs=0.06)
    assert not result.unexplained and not any(word.doubtful for word in (give, me, noise))


def test_a_tag_need_not_be_heard(model, demo, caplog):
    plain = model.align(demo / "gun.flac", SAID).words
    text = SAID.replace("your", "your [laugh] <unk>")
    words = model.align(demo / "gun.flac", text).words
    assert [word.word for word in words] == text.split() and "laugh" not in caplog.text
    assert all(0 < w.end - w.start < 0.011 and not w.doubtful and not w.phones for w in words[4:6])
    kept = words[:4] + words[6:]
    assert [w.start for w in kept] == pytest.approx([w.start for w in plain], abs=0.025)


def test_a_tag_does_not_take_speech_from_the_far_side_of_some_words(english, demo):
    result = english.align(demo / "gun.flac", "I have a gun [laugh]")
    assert result.words[0].start > 1 and not any(word.doubtful for word in result.words)
    assert result.unexplained[0][0] < 0.3


def test_a_tag_takes_a_long_noise(english, clips):
    first, second = (soundfile.read(clip)[0] for clip in clips[:2])
    noise = np.random.default_rng(0).normal(0, 0.1, 48000) * np.sin(np.arange(48000) / 900) ** 2
    before, after = (clip.with_suffix(".txt").read_text().split() for clip in clips[:2])
    text = " ".join([*before, "[noise]", *after])
    result = english.align(np.concatenate([first, noise, second]), text, 16000)
    tag = result.words[len(before)]
    assert tag.start < len(first) / 16000 + 0.3 and tag.end > len(first) / 16000 + 2.7
    assert not result.unexplained and not any(word.doubtful for word in result.words)


def test_a_dictionary_may_name_noises(own, demo, write, caplog):
    added = own.using(lexicon=write("[laughter] spn\nerm spn"), phones=True)
    words = added.align(demo / "gun.flac", "give me erm i have a gun [laughter]").words
    assert words[2].end - words[2].start > 0.5 and "lacks" not in caplog.text


def test_any_tags_and_numerals_give_every_token_in_order(own, clips):
    draw = random.Random(0)
    for clip in draw.sample(clips, 12):
        words = clip.with_suffix(".txt").read_text().split()
        for _ in range(draw.randint(1, 3)):
            at = draw.randint(0, len(words))
            extra = draw.choices(["[a]", "xxx", "21", "$5", "漢", "six"], k=draw.randint(1, 2))
            words[at : at + draw.randint(0, 9)] = extra
        result = own.align(clip, " ".join(words))
        assert [word.word for word in result.words] == words
        times = [0, *(t for w in result.words for t in (w.start, w.end)), result.duration]
        assert all(early <= late + 1e-6 for early, late in pairwise(times))


def test_the_sound_chooses_a_numeral_s_reading(english, shared):
    cases = shared / "cases/transcripts"
    results = english.align_files(cases / "years", cases / "digits")
    said = {w.word: " ".join(p.phone for p in w.phones) for each in results for w in each.words}
    assert said["2007"].endswith("IY OW S EH V AH N") and "N D T W EH L V" in said["2012"]
    assert (said["137"], said["226"]) == ("W AH N TH R IY S EH V AH N", "T UW T UW S IH K S")


def test_a_long_recording_keeps_its_tags_where_they_are_heard(own, join, clips):
    speech = join(clips[:24], pause=0.7)
    texts = [text if number % 5 else "[unclear]" for number, text in enumerate(speech.texts)]
    result = own.align(speech.samples, " ".join(texts), 16000)
    tags = [(w.start, w.end) for w in result.words if w.word == "[unclear]"]
    assert result.duration > 45 and not result.unexplained
    for (start, end), (low, high) in zip(tags, speech.clips[::5], strict=True):
        assert low - 0.3 < start < end - 0.4 < high


def test_training_learns_no_tag_as_a_word(corpus, demo):
    texts = sorted(corpus.glob("*/*.txt"))
    for number, path in enumerate(texts[::3]):
        first, *rest = path.read_text().split()
        path.write_text(f"{first} xxx" if number % 2 else f"[laughter] {first} {' '.join(rest)}")
    texts[1].write_text("((silence))")
    lexicon = Lexicon.read(demo / "words.dict").updated({"[laughter]": "LAU"})
    assert check_corpus(corpus, lexicon=lexicon).missing_words == {}
    assert check_corpus(corpus).problems == ()
    trained = train(corpus, lexicon=lexicon, until="mono")
    assert set(trained.language_model.words) <= set(lexicon) - {"[laughter]"}
    assert set(trained.info()["phones"]) - set(lexicon.phones) == {"spn"}
    assert (len(trained.report.left_out), trained.report.guessed) == (1, ())
    assert trained.decode(texts[2].with_suffix(".flac")).text == texts[2].read_text().strip()


def test_a_model_with_no_phone_for_noise_adapts_to_tagged_speech(own, corpus):
    for path in sorted(corpus.glob("f1/*.txt"))[::4]:
        path.write_text(f"{path.read_text().split()[0]} xxx")
    adapted = own.adapt(corpus / "f1")
    assert adapted.report.left_out == () and "xxx" not in adapted.lexicon
    assert adapted.info()["phones"] == own.info()["phones"]


def test_training_takes_the_reading_that_was_said(english, shared):
    model, corpus = english._model, read_corpus(shared / "cases/transcripts/digits")
    material, sound = (
        gather(corpus, model.lexicon, model.g2p, model.acoustic.phones),
        model.acoustic,
    )
    assert material.guessed == {"137": 1, "3021": 1, "226": 1}
    assert material.sentences[0] == ["one", "hundred", "thirty", "seven"]
    [script] = deal(material)
    features = shards.project(
        shards.read_clips(script, sound.front_end, [Copy()]), sound.projection, 1
    )
    task = shards.compose(script, sound.tying), features, sound.gmms, sound.transitions
    alignment = shards.align(script, *task, np.ones(3, bool), 0.3, 60.0)
    heard = as_heard(material, [word_counts(script, alignment)]).sentences
    assert list(map(" ".join, heard)) == ["one three seven", "three zero two one", "two two six"]


@pytest.mark.parametrize(("text", "words"), [("a b c d 12", "a b c d"), ("a 12", "a 12")])
def test_numerals_in_an_unknown_language_are_noise_unless_they_are_many(corpus, text, words):
    for path in corpus.glob("*/*.txt"):
        path.write_text(text)
    material = gather(read_corpus(corpus), Lexicon(), G2p(spelling=Spelling().to_arrays()))
    assert material.sentences[0] == words.split()
    assert ("spn" in material.phones) == ("12" in material.guessed) == ("12" not in words)


def test_an_orthography_s_own_letters_come_back_from_training(corpus, demo, tmp_path):
    """The demo's words are respelt with a letter for each phone, some of them unusual."""
    lexicon = Lexicon.read(demo / "words.dict")
    letters = {"G": "!", "N": ":", "M": "'", "V": "T", "T": "t", "IY": "i˥˩", "HH": "t͡ʃʰ"}
    others = iter("bcdefghjklmnopqrsuvwyzβγδζθλξπσφ")
    letter = {phone: letters.get(phone) or next(others) for phone in lexicon.phones}

    def respelt(text):
        return " ".join("".join(map(letter.get, lexicon[w][0].phones)) for w in text.split())

    for path in corpus.glob("*/*.txt"):
        path.write_text(respelt(path.read_text()), "utf-8")
    rules = {"!": "ǃ", ":": "ː", "'": "ʔ", "T": "ʈ", "t": "t"}
    train(corpus, spelling=rules, until="mono", out=tmp_path / "a.model")
    text = respelt(SAID)
    trained = Recognizer.load(tmp_path / "a.model", phrases=[text, respelt("give her a gun")])
    assert {"ǃ", "ː", "ʔ", "ʈ", "t", "i˥˩", "t͡ʃʰ"} <= set(trained.info()["phones"])
    assert trained.decode(demo / "gun.flac").text == text
    gun = trained.align(demo / "gun.flac", text).words[-1]
    assert [phone.phone for phone in gun.phones] == ["ǃ", letter["AH"], "ː"]


def test_the_language_model_learns_the_readings_that_were_said(shared):
    an4 = shared / "corpora/an4"
    speakers = sorted((an4 / "train").iterdir())[:6]
    digits = shared / "cases/transcripts/digits"
    trained = train(*speakers, digits, lexicon=an4 / "an4.dic", until="mono")
    bigrams = trained.language_model.to_arpa()
    assert "two two" in bigrams and "two hundred" not in bigrams


def test_labelled_speakers_are_trained_as_themselves(join, clips, tmp_path):
    speech, names = join([clips[1], clips[17], clips[2], clips[18]]), ["Ann", "Bob"] * 2
    lines = (f"{name}: {text}" for name, text in zip(names, speech.texts, strict=True))
    path = speech.save(tmp_path / "talk.wav", "\n".join(lines))
    assert list(check_corpus(path).speakers) == ["Ann", "Bob"]
    cut = cut_long(read_corpus(path), Workers(1)).utterances
    assert [(each.speaker, each.text) for each in cut] == [*zip(names, speech.texts, strict=True)]
    assert [each.end for each in cut] == pytest.approx(speech.clips[:, 1], abs=0.25)


def test_a_wrong_transcript_is_left_out_though_it_has_a_tag(corpus, demo):
    for path in sorted(corpus.glob("*/*.txt"))[::2]:
        path.write_text(f"{path.read_text()} [breath]")
    (corpus / "f1/f1-01.txt").write_text("she is in the sun [laugh]")
    (line,) = train(corpus, lexicon=demo / "words.dict", until="mono").report.left_out
    assert "f1-01.flac: the audio does not match" in line


@pytest.mark.parametrize(("rules", "warned"), [({}, True), ({"'": "ʔ", ":": "ː"}, False)])
def test_training_on_letters_warns_of_marks_that_may_be_letters(corpus, caplog, rules, warned):
    for path in corpus.glob("f1/*.txt"):
        path.write_text("'aa ta: n'ko, ma?")
    choose_lexicon(read_corpus(corpus), None, rules, True)
    assert ("the marks in 'aa, ta: are dropped" in caplog.text) == warned
