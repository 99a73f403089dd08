"""Every link between the project's pages leads to a file, and to a heading if it names one."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]


def targets(page):
    inline = (child for token in MarkdownIt().parse(page.read_text()) for child in token.children or ())
    links = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    return [link for link in links if link and "://" not in link]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in targets(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page_of_the_manual():
    listed = {(ROOT / link).resolve() for link in targets(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= listed
