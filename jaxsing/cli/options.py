"""What the commands' options have in common."""

from typing import Annotated, Any

import typer


def option(text: str, panel: str, metavar: str | None = None, **more: Any) -> Any:
    """An option in a panel of the help, whose text gives its default."""
    return typer.Option(
        help=text, rich_help_panel=panel, metavar=metavar, show_default=False, **more
    )


Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace an earlier result.", rich_help_panel="Files")
]
