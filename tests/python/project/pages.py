"""The manual's pages, and the fenced blocks in them. docs/testing.md has the rules for these."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{x.name}" for x in ROOT.glob("docs/*.md"))]
_FENCE = re.compile(r'^( *)```(\w*)(?: title="(.+?)")?\n(.*?)^\1```$', re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    title: str
    text: str

    @property
    def is_excerpt(self):
        return bool(self.title) and (ROOT / self.title).is_file()


def blocks(page):
    found = _FENCE.findall((ROOT / page).read_text())
    return [Block(language, title, textwrap.dedent(text)) for _, language, title, text in found]


def prose(page):
    return _FENCE.sub("", (ROOT / page).read_text())
