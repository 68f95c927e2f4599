import json

import pytest

from phonotrellis import Corpus, PhonotrellisError, Recognizer, read_corpus, score, train


@pytest.fixture(scope="module")
def split(shared):
    """Ten minutes of Mboshi as a model, and some other sentences."""
    folder = shared / "corpora/mboshi"
    others = read_corpus(folder / "train.csv").utterances[-40:]
    return train(folder / "train10.csv"), Corpus(others, ())


def test_unseen_words_are_spelt_timed_and_marked(split):
    recognizer, others = split
    results = list(recognizer.decode_files(others, nbest=3))
    closed = list(recognizer.using(open_vocabulary=False).decode_files(others))
    assert score(others, results).cer < score(others, closed).cer
    assert not any(word.new for result in closed for word in result.words)
    words = [word for result in results for word in result.words]
    assert sum(word.new for word in words) > 5
    for word in words:
        assert word.new == (word.word not in recognizer.language_model)
        assert "".join(phone.phone for phone in word.phones) == word.word
        assert word.start == word.phones[0].start < word.phones[-1].end == word.end
    for result in results:
        texts = [each.text for each in result.alternatives]
        assert texts[0] == result.text and len(set(texts)) == len(texts)


def test_it_is_saved_explained_and_switched_from_the_command_line(split, command, tmp_path):
    recognizer, others = split
    recognizer.save(model := tmp_path / "m.model")
    result = next(r for r in recognizer.decode_files(others) if any(w.new for w in r.words))

    def new(*options):
        done = command("decode", result.path, "--model", model, "--format", "json", *options)
        return [word["word"] for word in json.loads(done.stdout)["words"] if word["new"]]

    assert new() == [word.word for word in result.words if word.new]
    assert new("--closed-vocabulary") == []
    explanation = Recognizer.load(model).explain(result.path)
    assert explanation.heard.text == result.text != explanation.rival.text


def test_a_grammar_is_always_closed(split):
    recognizer, others = split
    listed = recognizer.using(open_vocabulary=True).using(phrases=["wa", "ngá"], threshold=0)
    assert listed.decode(others.utterances[0].path).text in ("wa", "ngá")
    with pytest.raises(PhonotrellisError, match="leave out phrases"):
        recognizer.using(phrases=["wa"], open_vocabulary=True)


def test_adapting_learns_the_words_of_the_transcripts(split):
    recognizer, others = split
    said = {word for each in others.utterances for word in each.text.split()}
    unseen = {word for word in said if word not in recognizer.language_model}
    adapted = recognizer.adapt(others)
    assert sum(word in adapted.language_model for word in unseen) > 0.8 * len(unseen) > 20
    assert adapted.info()["open_vocabulary"]


def test_a_dictionary_has_no_spelling(recognizer):
    assert not recognizer.info()["open_vocabulary"]
    with pytest.raises(PhonotrellisError, match="phones are letters"):
        recognizer.using(open_vocabulary=True)
