"""Results without a sampler, and what a page shows."""

import base64
import functools
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import bayeslab as bl

COIN = {"parameters": {"theta": "Beta(2, 2)"}, "observed": {"x": "Bernoulli(theta)"}}
HOSTILE = ["<script>alert(1)</script>", "$a_{$", "_x|*y*`z`", "[a](http://example.org)"]


def judged(posterior):
    """The result of exact draws, which take no time."""
    return posterior.check(posterior.sample(250, chains=4))


@functools.cache
def hostile_result():
    spec = {
        "title": " ".join(HOSTILE),
        "description": "# one\n\n</p><img src=x> ![two](y)",
        "parameters": {"p": "Dirichlet(2)"},
        "observed": {"x": "Categorical(p)"},
        "labels": {"p[$a_{$]": HOSTILE[0]},
    }
    return judged(bl.load(spec).fit({"x": HOSTILE * 3}))


def svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.images, self.links = [], [], [], []
        self.feed(re.sub(r"<style>.*?</style>", "", html, flags=re.DOTALL))
        self.text = " ".join(text for _, text in self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img":
            self.images.append(dict(attributes))
        if tag == "a":
            self.links.append(dict(attributes)["href"])

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.tags[-1], data.strip()))

    def within(self, tag):
        return [text for own, text in self.texts if own == tag]

    @property
    def topics(self):
        return {image["alt"].partition(":")[0] for image in self.images}

    @property
    def figure_texts(self):
        svgs = (base64.b64decode(image["src"].partition(",")[2]) for image in self.images)
        return {text for svg in svgs for text in svg_texts(svg)}


def page_of(result, folder, **options):
    return Page(result.report(folder / "page.html", **options).read_text(encoding="utf-8"))
