"""The table, the picture and the page."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
from base64 import b64decode
from html import unescape
from html.parser import HTMLParser

import pytest
import soundfile
from matplotlib.image import imread

GUN = "give me all your money i have a gun"
ODD = ["</script><script>alert(1)</script>", '"><img/src=x>', "$\\oops$", "&amp;", "銃"]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture(scope="module")
def why(recognizer, demo):
    return recognizer.explain(demo / "gub.flac", versus="give me all your money i have a gub")


def test_the_command_prints_a_table_and_draws(cli, demo_model, demo, tmp_path):
    clip, picture = demo / "gun.flac", tmp_path / "new/why.PNG"
    options = "--model", demo_model, "--text", demo / "text.txt", "--out", picture
    done = cli("explain", clip, "--start", 1.25, "--versus", "I have a gub", *options)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("heard: i have a gun\nrival: i have a gub\n")
    assert re.search(r"^ 1\.\d\d +gun +-[\d.]+ +-[\d.]+ +gub .* \+[\d.]+$", done.stdout, re.M)
    assert imread(picture).std() > 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "why.txt"], "end the name in .png or .html"),
        (["--start", 2, "--end", 1], "--end must come after --start"),
        ([], "absent.wav"),
    ],
)
def test_the_command_refuses_in_one_line(cli, demo_model, tmp_path, arguments, message):
    done = cli("explain", "absent.wav", "--model", demo_model, *arguments, cwd=tmp_path)
    assert done.returncode and not done.stdout and not list(tmp_path.iterdir())
    assert message in done.stderr and done.stderr.count("\n") == 1


def test_the_picture_has_every_panel(why):
    panels = {axes.get_label(): axes for axes in why.figure().axes}
    assert list(panels) == ["sound", "heard", "rival", "lead", "others", "trellis", "paths"]
    assert {"gub", "B"} <= {text.get_text() for text in panels["rival"].texts}
    total, language, sound = (line.get_ydata()[-1] for line in panels["lead"].lines[1:])
    assert sound == pytest.approx(why.heard.sound - why.rival.sound)
    assert language == pytest.approx(why.heard.language - why.rival.language)
    assert total == pytest.approx(sound + language)


def test_the_page_needs_no_other_file_and_names_no_folder(why, demo):
    source = why.html()
    page = Page(source)
    links = [v for _, each in page.tags for k, v in each.items() if k.endswith(("src", "href"))]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert "gub.flac" in page.texts and str(demo) not in source
    (audio,) = page.all("audio")
    samples, rate = soundfile.read(io.BytesIO(b64decode(audio["src"].partition(",")[2])))
    assert len(samples) / rate == pytest.approx(why.result.duration)


def test_words_stay_text(recognizer, demo, tmp_path):
    sounds = ["G IH V", "M IY", "AO L", "Y AO R", "M AH N IY"]
    said = " ".join([*ODD, "i have a gun"])
    odd = recognizer.using(lexicon=dict(zip(ODD, sounds, strict=True)), phrases=[said], threshold=0)
    clip = shutil.copy(demo / "gun.flac", tmp_path / "a&amp;b.flac")
    why = odd.explain(clip, versus=said.replace("gun", "gub"))
    assert why.heard.words[:5] == ODD and said in str(why)
    page = Page(why.html())
    assert len(page.all("script")) == 1 and not page.all("img")
    assert "a&amp;b.flac" in page.texts
    for word in ODD:  # Each reading has it in the picture and in the table.
        assert page.texts.count(word) == 4
    assert [button["title"].split(": ")[0] for button in page.all("button")][:5] == ODD
    why.save(tmp_path / "odd.png")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_plays_the_word_that_is_clicked(why, tmp_path):
    """A page around ours does the clicking, because ours runs no script but its own."""
    why.save(tmp_path / "why.html")
    (tmp_path / "outer.html").write_text("""<body><iframe src="why.html" width="1200"></iframe>
    <script>onload = () => {
      const page = frames[0].document, audio = page.querySelector("audio");
      const word = [...page.querySelectorAll("button")].find(b => b.title.startsWith("gun"));
      const label = [...page.querySelectorAll("svg text")].find(t => t.textContent == "gun");
      const [box, text] = [word, label].map(each => each.getBoundingClientRect());
      word.click();
      const covers = box.left < text.left && text.right < box.right && box.top < text.top;
      document.body.innerText = JSON.stringify([audio.currentTime, audio.paused, covers]);
    }</script>""")
    flags = shlex.split(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom "
        "--autoplay-policy=no-user-gesture-required --mute-audio"
    ) + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", tmp_path / "outer.html"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    time, paused, covers = json.loads(unescape(re.search(r"<body>(\[.*?\])", shown)[1]))
    assert time == pytest.approx(why.result.words[-1].start, abs=0.05)
    assert covers and not paused
