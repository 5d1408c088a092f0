"""Reads the headline and the cards of a report without a browser."""

import html
import re
from dataclasses import dataclass

from support import call


@dataclass
class Report:
    code: int
    headline: str
    #: Each card's text, by its title.
    cards: dict
    #: The whole first section.
    text: str

    @property
    def verdict(self):
        """The headline, without the age that it gives for old logs."""
        return re.sub(r"These logs are .*? old · ", "", self.headline)

    @property
    def listed(self):
        """The first section without the cards, each of which quotes one finding."""
        text = self.text
        for card in self.cards.values():
            text = text.replace(card, "", 1)
        return text


def _plain(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def report(logs, output):
    code = call("report", logs, "-o", output).code
    section = re.search(r'<section id="verdict".*?</section>', output.read_text(), re.DOTALL)[0]
    cards = re.findall(r'class="card[ "].*?<h2>(.*?)</h2>(.*?</p>)', section, re.DOTALL)
    headline = _plain(re.search(r"<h1>.*?</h1>", section)[0])
    return Report(code, headline, {title: _plain(text) for title, text in cards}, _plain(section))
