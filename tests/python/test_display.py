"""A campaign in a notebook's output."""

import base64
import io
import sys
from html.parser import HTMLParser

from PIL import Image

from harness import PUPPET

MARKUP = """<script>alert(1)</script>"><img src=x onerror='alert(2)'> &amp; $x$"""
DRAWING = """
from PIL import Image
from promptherd import engine

def draw(request):
    if request.prompt == "broken":
        (request.dir / "a.png").write_text("not an image")
        return request.dir / "a.png"
    return engine.Refusal(request.prompt) if request.seed == 2 else Image.new("RGB", (1024, 512), "red")

engine.serve(draw)
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        assert {tag for tag, _ in self.tags} <= {"div", "b", "span", "table", "tr", "th", "td", "img"}
        assert {name for _, attributes in self.tags for name in attributes} <= {"class", "style", "src", "alt", "title"}
        self.images = [attributes for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def size_of(image):
    return Image.open(io.BytesIO(base64.b64decode(image["src"].partition(",")[2]))).size


def test_answers_are_text_and_bounded_in_number(herd, client):
    html = client.submit([MARKUP, "x" * 9000, *"abcdefghijklm"], command=PUPPET, name=MARKUP).wait()._repr_html_()
    page = Page(html)
    assert (page.texts.count(MARKUP), page.texts.count(MARKUP.upper()), page.images) == (2, 1, [])
    assert {"15/15 done", "The first 12 of 15. to_pandas() has them all."} <= set(page.texts)
    assert len(html) < 15_000
    assert herd.record["token"] not in html


def test_images_are_thumbnails_inside_the_page_and_failures_are_listed(client, monkeypatch):
    prompts = [MARKUP, "broken", {"prompt": MARKUP, "seed": 2}]
    campaign = client.submit(prompts, command=[sys.executable, "-c", DRAWING], name="n").wait()
    page = Page(campaign._repr_html_())
    assert [(image["alt"], size_of(image)) for image in page.images] == [(MARKUP, (320, 160))]
    assert (page.texts.count(MARKUP), page.texts.count("00000001_a.png")) == (2, 1)

    monkeypatch.setattr("promptherd.extras.has", lambda module: False)
    assert size_of(Page(campaign._repr_html_()).images[0]) == (1024, 512)
