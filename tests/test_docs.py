"""The manual's links resolve, and the names that its Python examples use exist."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


def test_documented_imports_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    imports = re.findall(r"(?m)^from ((?:prompting|racog)[\w.]*) import (.+)$", text)
    assert imports
    for module_name, names in imports:
        module = importlib.import_module(module_name)
        assert [name for name in names.split(", ") if not hasattr(module, name)] == []
