"""The options of the commands that read a table: `fit` and `predict`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from jaxsing.cli.options import Overwrite, option


class Mark(enum.StrEnum):
    """The decimal marks."""

    point = "point"
    comma = "comma"


Data = Annotated[Path, typer.Argument(help="A csv, tsv or xlsx file, with a row of column names.")]
SheetName = Annotated[str | None, option("Of a workbook that has several.", "Table", "NAME")]
Decimal = Annotated[Mark | None, option("Needed if all values are like 1,234.", "Table")]
Separator = Annotated[str | None, option("As in ';' or tab. Default: detected.", "Table", "CHAR")]
Encoding = Annotated[str | None, option("As in cp1252. Default: Unicode.", "Table", "NAME")]


def columns(text: str) -> typer.models.OptionInfo:
    """An option that names columns of a table."""
    return option(f"{text} Repeat for more.", "Columns", "NAME")


def fit(
    data: Data,
    target: Annotated[list[str], columns("The column to predict.")],
    ignore: Annotated[list[str] | None, columns("A column to leave out, such as ids.")] = None,
    input: Annotated[list[str] | None, columns("An input. Default: all other columns.")] = None,
    hidden: Annotated[
        str, option("Units, or as in 10,5 for two layers. Default: 10.", "Network", "NUMBERS")
    ] = "10",
    activation: Annotated[
        str, option("As in tanh or relu. Default: sigmoid.", "Network", "NAME")
    ] = "sigmoid",
    method: Annotated[
        str, option("auto, bpwa, lm, elm or backprop. Default: auto.", "Training", "NAME")
    ] = "auto",
    decay: Annotated[float | None, option("Default: auto chooses it.", "Training")] = None,
    rate: Annotated[float | None, option("A fixed step, for bpwa or backprop.", "Training")] = None,
    restarts: Annotated[int | None, option("Extra starts, for auto.", "Training")] = None,
    max_iterations: Annotated[int | None, option("Of each fit.", "Training")] = None,
    folds: Annotated[int, option("Parts to hold out. Default: 5.", "Training", min=2)] = 5,
    seed: Annotated[int, option("Of starts and parts. Default: 0.", "Training", min=0)] = 0,
    sheet: SheetName = None,
    decimal: Decimal = None,
    separator: Separator = None,
    encoding: Encoding = None,
    output: Annotated[
        str, option("Write NAME.json and NAME.png. Default: model.", "Files", "NAME")
    ] = "model",
    overwrite: Overwrite = False,
) -> None:
    """Fit a network to a table, and score it on held-out rows beside a linear model."""
    from jaxsing.cli.fit import fit
    from jaxsing.cli.tables.sheets import Source

    options = {"activation": activation, "method": method, "decay": decay, "rate": rate}
    options |= {"restarts": restarts, "max_iterations": max_iterations, "seed": seed}
    source = Source(data.expanduser(), sheet, decimal, separator, encoding)
    fit(source, target, input or [], ignore or [], hidden, folds, options, output, overwrite)


def predict(
    model: Annotated[Path, typer.Argument(help="A file that fit wrote.")],
    data: Data,
    input: Annotated[
        list[str] | None, columns("Each input in order, if the names are not the model's.")
    ] = None,
    sheet: SheetName = None,
    decimal: Decimal = None,
    separator: Separator = None,
    encoding: Encoding = None,
    output: Annotated[
        Path | None, option("Default: predictions.csv, or .xlsx for a workbook.", "Files", "FILE")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Apply a model file to a table, and write the table again with the predictions."""
    from jaxsing.cli.predict import predict
    from jaxsing.cli.tables.sheets import Source

    source = Source(data.expanduser(), sheet, decimal, separator, encoding)
    predict(model.expanduser(), source, input or [], output, overwrite)
