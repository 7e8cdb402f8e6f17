"""The manual's links lead somewhere, and so do the pages that comments name."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "bench/README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert {ROOT / path for path in re.findall(r"docs/\S+?\.md", prose(PAGES[0]))} == set(PAGES[2:])


def test_the_pages_that_comments_name_exist():
    named = {path for file in ROOT.glob("src/**/*.[ch]") for path in re.findall(r"docs/\S+?\.md", file.read_text())}
    assert named and {ROOT / path for path in named} <= set(PAGES)
