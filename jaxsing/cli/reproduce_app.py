"""The options of `reproduce`, which has a command for each paper."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from jaxsing.cli.options import Overwrite

app = typer.Typer(help="Make a paper's figures and tables again.", no_args_is_help=True)


class Format(enum.StrEnum):
    """The formats of a figure."""

    png = "png"
    pdf = "pdf"
    svg = "svg"


Folder = Annotated[Path, typer.Option(help="The folder to write to.")]
Only = Annotated[
    list[str] | None,
    typer.Option(help="One piece, such as table-1. Repeat for more.", metavar="NAME"),
]
Seed = Annotated[int, typer.Option(help="Of the first data set.", min=0, max=10**9)]
FigureFormat = Annotated[Format, typer.Option(help="Of the figures.")]


@app.command()
def singularities(
    output: Folder = Path("singularities"),
    only: Only = None,
    data_sets: Annotated[
        int, typer.Option(help="For batch and online learning.", min=1, max=10_000)
    ] = 200,
    seed: Seed = 0,
    format: FigureFormat = Format.png,
    overwrite: Overwrite = False,
) -> None:
    """Guo, Wei, Zhao and Zhang on the opposite singularities: Figures 1-6 and Tables 1-2."""
    from jaxsing.cli.reproduce import reproduce
    from jaxsing.papers import singularities as paper

    reproduce(paper, paper.Experiments(data_sets, seed), output, only, format, overwrite)


@app.command()
def bpwa(
    output: Folder = Path("bpwa"),
    only: Only = None,
    trials: Annotated[
        int, typer.Option(help="Each has its own data and start.", min=1, max=10_000)
    ] = 100,
    seed: Seed = 0,
    format: FigureFormat = Format.png,
    overwrite: Overwrite = False,
) -> None:
    """Chen, Nian and Jin on BPWA against Levenberg-Marquardt: Tables 1-3."""
    from jaxsing.cli.reproduce import reproduce
    from jaxsing.papers import bpwa as paper

    reproduce(paper, paper.Experiments(trials, seed), output, only, format, overwrite)


@app.command()
def spurious_minima(
    output: Folder = Path("spurious-minima"),
    only: Only = None,
    runs: Annotated[int, typer.Option(help="For each width.", min=1, max=1_000_000)] = 1000,
    seed: Annotated[int, typer.Option(help="Of the starts.", min=0, max=10**9)] = 0,
    format: FigureFormat = Format.png,
    overwrite: Overwrite = False,
) -> None:
    """Safran and Shamir on how often ReLU networks of 6 to 12 units end in a local minimum."""
    from jaxsing.cli.reproduce import reproduce
    from jaxsing.papers import spurious as paper

    reproduce(paper, paper.Experiments(runs, seed), output, only, format, overwrite)
