"""Run the examples of the manual: `pytest docs README.md -n 2 --dist loadfile`.

Each page runs from top to bottom, in one namespace and an empty folder. Its fenced blocks are:

- `python`, which is executed. A comment `# → text` must be what its statement prints.
- `sh`, whose lines are `jaxsing` commands. They run in this process, to share compiled code.
- `text`, which must be all else that the example before it printed.

In what is expected, `...` stands for anything and spacing is free. Any other block fails, unless
one of these stands before it:

    <!-- file: NAME -->      It is written to that file, which a later example must name.
    <!-- skip: REASON -->    It cannot run here.
"""

import ast
import contextlib
import doctest
import io
import itertools
import math
import os
import re
import shlex
import tempfile
import tokenize
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from markdown_it import MarkdownIt

REFERENCE = Path(__file__).parent / "reference"  # Its examples are the ordinary suite's doctests.


class Block(NamedTuple):
    """A fenced block, with the line of its opening fence and any marker before it."""

    page: Path
    line: int
    language: str
    text: str
    file: str | None = None
    skip: str | None = None


class Page(pytest.File):
    """A test that runs a page, and a skipped one for each block that it leaves out."""

    def collect(self) -> Iterator[pytest.Item]:
        """The tests."""

        def examples(tmp_path: Path) -> None:
            _run_page(self.path, tmp_path)

        blocks = list(_blocks(self.path))
        if not all(block.skip for block in blocks):
            yield pytest.Function.from_parent(self, name="examples", callobj=examples)
        for block in blocks:
            if block.skip:
                item = pytest.Function.from_parent(
                    self, name=f"line {block.line}", callobj=examples
                )
                item.add_marker(pytest.mark.skip(reason=f"{self.name}:{block.line}: {block.skip}"))
                yield item


class Pages:
    """A plugin, because the hooks of this file would not see the README."""

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Page | None:
        """Each Markdown file is a page."""
        if file_path.suffix != ".md" or file_path.parent == REFERENCE:
            return None
        return Page.from_parent(parent, path=file_path)


def pytest_configure(config: pytest.Config) -> None:
    """Collect pages, draw with no display, and let all processes share compiled code."""
    config.pluginmanager.register(Pages())
    os.environ["MPLBACKEND"] = "agg"
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
        os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(2**32)  # A limit brings a lock.


@pytest.fixture
def run_page() -> Callable[[Path, Path], None]:
    """The runner, for its own tests."""
    return _run_page


def _blocks(page: Path) -> Iterator[Block]:
    marker = {}
    for token in MarkdownIt().parse(page.read_text("utf-8")):
        if token.type == "fence":
            yield Block(page, token.map[0] + 1, token.info.strip(), token.content, **marker)
        found = re.fullmatch(r"<!-- (file|skip): (\S.*) -->\s*", token.content)
        marker = {found[1]: found[2]} if found and token.type == "html_block" else {}


def _run_page(page: Path, folder: Path) -> None:
    from matplotlib import pyplot

    blocks = [block for block in _blocks(page) if not block.skip]
    namespace, printed = {"__name__": "__main__"}, ""
    with contextlib.chdir(folder):
        for number, block in enumerate(blocks, 1):
            if block.file:
                if not any(block.file in later.text for later in blocks[number:]):
                    _fail(block, f"no later example reads {block.file}")
                Path(block.file).write_text(block.text, "utf-8")
            elif block.language == "python":
                printed = "".join(_run_python(block, namespace))
            elif block.language == "sh":
                printed = "".join(_run_commands(block))
            elif block.language == "text":
                _compare(block, block.text, printed)
            else:
                _fail(block, f"a block of {block.language!r} needs a file or a skip marker")
            for figure in pyplot.get_fignums():
                pyplot.figure(figure).draw_without_rendering()
            pyplot.close("all")


def _run_python(block: Block, namespace: dict[str, Any]) -> Iterator[str]:
    """What each statement prints, unless a comment has accounted for it."""
    source = "\n" * block.line + block.text  # So that a traceback shows the page's lines.
    claims = {
        token.start[0]: token.string.removeprefix("# →")
        for token in tokenize.generate_tokens(io.StringIO(source).readline)
        if token.type == tokenize.COMMENT and token.string.startswith("# →")
    }
    statements = ast.parse(source, block.page).body
    spans = itertools.pairwise([0, *(later.lineno for later in statements[1:]), math.inf])
    for statement, (first, stop) in zip(statements, spans, strict=True):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(ast.Module([statement], []), block.page, "exec"), namespace)
        if claimed := [text for line, text in claims.items() if first <= line < stop]:
            _compare(block._replace(line=statement.lineno), "\n".join(claimed), output.getvalue())
        else:
            yield output.getvalue()


def _run_commands(block: Block) -> Iterator[str]:
    """What each command prints."""
    from jaxsing.cli.app import main

    for line in block.text.replace("\\\n", "").splitlines():
        if not (words := shlex.split(line, comments=True)):
            continue
        if words[0] != "jaxsing":
            _fail(block, f"only jaxsing commands are run, so this needs a skip marker: {line}")
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(io.StringIO()) as output,
        ):
            patch.setattr("sys.argv", words)
            patch.setenv("COLUMNS", "100")
            with pytest.raises(SystemExit) as stop:
                main()
        if stop.value.code:
            _fail(block, f"exit status {stop.value.code} from: {line}")
        yield output.getvalue()


def _compare(block: Block, expected: str, printed: str) -> None:
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if not doctest.OutputChecker().check_output(expected, printed, flags):
        _fail(block, f"the page shows\n{expected}\nbut the example printed\n{printed}")


def _fail(block: Block, message: str) -> None:
    pytest.fail(f"{block.page.name}:{block.line}: {message}", pytrace=False)
