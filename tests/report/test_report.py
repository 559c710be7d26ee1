import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import binomtest
from strategies import waves

from echomote.cli import main
from echomote.report.scores import classification_scores, wilson_interval

LABELS = np.array(["<b>", "</table><script>alert(1)</script>", "$\\nope$ 波\x01"])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    for name, seed in (("train", 0), ("test", 1)):
        X, y = waves(30 if seed else 90, steps=(40, 40), seed=seed)
        y[0] += seed  # one wrong label in the test set
        np.savez(folder / f"{name}.npz", X=np.array(X), y=LABELS[y])
    options = f"--target cortex-m4 --max-flash 8k --trials 2 --report {folder}/train.html"
    assert main(f"train {folder}/train.npz -o {folder}/m.mote {options}".split()) == 0
    assert main(f"evaluate {folder}/m.mote {folder}/test.npz --report {folder}/test.html".split()) == 0
    return folder


@pytest.mark.parametrize("name", ["train.html", "test.html"])
def test_the_page_stands_alone_and_shows_labels_as_text(folder, name):
    page = Page(folder / name)
    assert not {"b", "script", "link"} & page.tags and set(LABELS) <= set(page.texts)
    assert {"Examples", "Confusion matrix", "Worst mistakes", "Search", "Accuracy against cost"} <= set(
        page.texts
    )
    assert any(text.startswith("Memory on Cortex-M4F") for text in page.texts)
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    images = [ElementTree.fromstring(base64.b64decode(link.partition(",")[2])) for link in page.links]
    assert {"<b>", "$\\nope$ 波 "} <= set(images[0].itertext())


def test_it_finds_the_mislabelled_recording(folder):
    text = " ".join(Page(folder / "test.html").texts)
    assert "96.7% (95% interval 83.3% to 99.4%)" in text
    assert re.search(rf"1 of 30 were wrong.*{re.escape(LABELS[1])}\s+<b>", text, re.DOTALL)


@pytest.mark.parametrize(("right", "count"), [(0, 1), (7, 9), (365, 370), (50, 50)])
def test_the_interval_is_scipy_s(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(right, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_text_from_a_file_matches_numbers_that_a_model_was_trained_on():
    scores = classification_scores(["1", "2.0", "x"], np.array([1.0, 2.0, 2.0]), np.array([1.0, 2.0]))
    assert scores["accuracy"] == 2 / 3 and scores["unseen_labels"] == {"x": 1}
