"""The links, the list of pages, the reference, and the runner of the examples."""

import collections
import re
import runpy
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

DOCS = Path(__file__).resolve().parent
README = DOCS.parent / "README.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]


def _tokens(page: Path) -> list:
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def _links(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each relative link and picture."""
    for token in _tokens(page):
        addresses = [part.attrGet("href") or part.attrGet("src") for part in token.children or []]
        if token.type != "fence":
            addresses += re.findall(r'<\w+ [^>]*(?:href|src)="(.*?)"', token.content)
        for url in map(urlsplit, filter(None, addresses)):
            if not url.scheme:
                file = page.parent / unquote(url.path) if url.path else page
                yield file.resolve(), unquote(url.fragment)


def _anchors(page: Path) -> Iterator[str]:
    """Those that GitHub gives the headings."""
    tokens, seen = _tokens(page), collections.Counter()
    for number, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[number + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(DOCS.parent)))
def test_links_resolve(page: Path) -> None:
    """Files, anchors and pictures."""
    anchors = {file: {"", *_anchors(file)} for file in set(dict(_links(page))) & set(PAGES)}
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in _links(page)
        if not file.exists() or anchor not in anchors.get(file, {""})
    ]
    assert not broken


def test_every_page_is_listed_and_every_picture_shown() -> None:
    """A page is listed in the README, or in the README of a folder that is."""
    listed = set(dict(_links(README)))
    for index in [file for file in listed if file.name == "README.md"]:
        listed |= set(dict(_links(index)))
    assert not set(PAGES[1:]) - listed
    shown = {file for page in PAGES for file, _ in _links(page)}
    assert not {*DOCS.rglob("*.png"), *DOCS.rglob("*.gif")} - shown


def test_the_reference_is_up_to_date() -> None:
    """If it is not, run `python docs/make_reference.py`."""
    pages = runpy.run_path(str(DOCS / "make_reference.py"))["pages"]()
    committed = {file.name: file.read_text("utf-8") for file in DOCS.glob("reference/*.md")}
    stale = [name for name in pages | committed if pages.get(name) != committed.get(name)]
    assert not stale, "run python docs/make_reference.py"


def test_the_reference_has_every_name_that_python_finds() -> None:
    """The script reads the source, and this imports it."""
    import jaxsing as js
    import jaxsing.sklearn

    names = {f"js.{name}" for name in js.__all__ if name != "plot"}
    names |= {f"js.plot.{name}" for name in js.plot.__all__}
    names |= {f"jaxsing.sklearn.{name}" for name in jaxsing.sklearn.__all__}
    for paper in ("guo", "chen"):
        module = getattr(js, paper)
        names |= {
            f"js.{paper}.{name}"
            for name, item in vars(module).items()
            if getattr(item, "__module__", None) == module.__name__ and not name.startswith("_")
        }
    index = (DOCS / "reference" / "README.md").read_text("utf-8")
    missing = names - set(re.findall(r"^- \[`(.*?)`\]", index, re.M))
    assert not missing


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```python\nx = 1\nprint(x)  # → 2\n```", "page.md:3: the page shows"),
        ("```python\nif True:\n    1  # → 1\n```", "page.md:2: the page shows"),
        ("```python\nprint(1)\n```\n\n```text\n2\n```", "page.md:5: the page shows"),
        ("```python\nimport warnings\nwarnings.warn('old')\n```", "old"),
        ("```python\nif __name__ == '__main__':\n    raise ValueError('ran')\n```", "ran"),
        ("```sh\njaxsing sweep --no-such-option\n```", "exit status 2"),
        ("```sh\nls\n```", "needs a skip marker"),
        ("```py\nx = 1\n```", "needs a file or a skip marker"),
        ("- Item\n\n  ```\n  x = 1\n  ```", "needs a file or a skip marker"),
        ("<!-- skip:  -->\n```sh\nls\n```", "needs a skip marker"),
        ("<!-- skip: why -->\n```sh\nls\n```\n```sh\npwd\n```", "needs a skip marker: pwd"),
        ("<!-- file: a.toml -->\n```toml\nx = 1\n```", "no later example reads a.toml"),
    ],
)
def test_a_wrong_page_fails(run_page: Callable, tmp_path: Path, text: str, message: str) -> None:
    """No block passes without being run or marked."""
    (page := tmp_path / "page.md").write_text(text, "utf-8")
    with pytest.raises((pytest.fail.Exception, UserWarning, ValueError), match=message):
        run_page(page, tmp_path)
