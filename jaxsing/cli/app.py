"""The commands and their options. Nothing heavy loads until one runs, so `--help` is instant."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from jaxsing.cli import data_app, reproduce_app
from jaxsing.cli.cache import use_compilation_cache
from jaxsing.cli.options import Overwrite, option
from jaxsing.network.extras import MissingExtraError

app = typer.Typer(
    help="Small neural networks: their exact learning dynamics, their basins, and fits to data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

File = Annotated[
    Path | None,
    typer.Argument(metavar="FILE.toml", help="Settings. Options take precedence over them."),
]
TeacherInner = Annotated[
    str | None,
    option("As in '[[0.2, -0.5], [0.7, 0.4]]'. Default: the paper's.", "Networks", "LIST"),
]
TeacherOuter = Annotated[str | None, option("As in '[0.5, 0.3]'.", "Networks", "LIST")]
StudentInner = Annotated[
    str | None, option("The start, or a grid's base. Default: Table 1's.", "Networks", "LIST")
]
StudentOuter = Annotated[str | None, option("As in '[-0.12, -1.08]'.", "Networks", "LIST")]
Activation = Annotated[
    str | None, option("Of both networks, as in relu or tanh. Default: erf.", "Networks", "NAME")
]
TeacherActivation = Annotated[str | None, option("If it is another.", "Networks", "NAME")]
Biases = Annotated[
    bool, typer.Option("--biases", help="Give the student biases.", rich_help_panel="Networks")
]
WeightDecay = Annotated[float | None, option("Adds half this times the squared weights.", "Flow")]
DataFile = Annotated[
    Path | None, option("A table to learn, in place of a teacher.", "Table", "FILE")
]
Target = Annotated[list[str] | None, data_app.columns("The column of --data to predict.")]
Ignore = Annotated[list[str] | None, data_app.columns("A column to leave out, such as ids.")]
Input = Annotated[list[str] | None, data_app.columns("An input. Default: all other columns.")]
TEnd = Annotated[float | None, option("When to stop. Default: when the fate is known.", "Flow")]
Rule = Annotated[
    str | None, option("gradient, natural or bpwa. Default: gradient.", "Flow", "NAME")
]
Damping = Annotated[float | None, option("For the rules natural and bpwa.", "Flow")]
Rate = Annotated[str | None, option("A number, or 'INNER,OUTER'. Default: 1.", "Flow", "NUMBERS")]
Tol = Annotated[float | None, option("The error allowed in each step.", "Flow")]
Solver = Annotated[str | None, option("A diffrax solver, such as Tsit5.", "Flow", "NAME")]
TargetLoss = Annotated[float | None, option("The loss that hitting times refer to.", "Flow")]
MaxSteps = Annotated[int | None, option("A run that needs more is UNDECIDED.", "Flow")]
Output = Annotated[
    str | None, option("Write NAME.png and NAME.zarr. Default: basins, or flow.", "Files", "NAME")
]


@app.callback()
def _before_any_command() -> None:
    use_compilation_cache()


@app.command()
def sweep(
    context: typer.Context,
    file: File = None,
    teacher_inner: TeacherInner = None,
    teacher_outer: TeacherOuter = None,
    student_inner: StudentInner = None,
    student_outer: StudentOuter = None,
    activation: Activation = None,
    teacher_activation: TeacherActivation = None,
    biases: Biases = False,
    data: DataFile = None,
    target: Target = None,
    ignore: Ignore = None,
    input: Input = None,
    sheet: data_app.SheetName = None,
    decimal: data_app.Decimal = None,
    separator: data_app.Separator = None,
    encoding: data_app.Encoding = None,
    grid: Annotated[
        list[str] | None,
        option(
            "A weight to vary, as in J2_1=-1:1. Give one for each axis.", "Starts", "W=LOW:HIGH"
        ),
    ] = None,
    size: Annotated[int | None, option("Points along each axis. Default: 512.", "Starts")] = None,
    random: Annotated[
        int | None, option("Draw this many starts instead.", "Starts", "COUNT")
    ] = None,
    units: Annotated[
        int | None, option("Of random starts. Default: the teacher's, or 2.", "Starts")
    ] = None,
    scale: Annotated[float | None, option("Of random weights. Default: 1.", "Starts")] = None,
    seed: Annotated[int | None, option("Of random starts. Default: 0.", "Starts")] = None,
    t_end: TEnd = None,
    rule: Rule = None,
    damping: Damping = None,
    rate: Rate = None,
    weight_decay: WeightDecay = None,
    tol: Tol = None,
    solver: Solver = None,
    target_loss: TargetLoss = None,
    max_steps: MaxSteps = None,
    vary: Annotated[
        list[str] | None,
        option(
            "Repeat for N values of the teacher's angle or norm, or the rate.",
            "Scan",
            "NAME=LOW:HIGH:N",
        ),
    ] = None,
    scheduler: Annotated[
        str | None, option("Run on the Dask cluster at this address.", "Machines", "ADDRESS")
    ] = None,
    output: Output = None,
    overwrite: Overwrite = False,
) -> None:
    """Map where many starts end, and how long they take.

    By default the starts are w1 and w2 from -1.5 to 1.5, at the inner weights of Table 1.
    After any interruption, the same command resumes.
    """
    from jaxsing.cli import basins, settings

    basins.sweep(settings.read(settings.SweepSettings, context.params), overwrite)


@app.command()
def show(
    store: Annotated[Path, typer.Argument(metavar="STORE.zarr", help="A stored sweep.")],
    output: Annotated[
        str | None, option("Write NAME.png. Default: STORE-summary.", "Files", "NAME")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Summarise a stored sweep of any size, finished or not, and draw it."""
    from jaxsing.cli import basins

    basins.show(store, output, overwrite)


@app.command()
def flow(
    context: typer.Context,
    file: File = None,
    teacher_inner: TeacherInner = None,
    teacher_outer: TeacherOuter = None,
    student_inner: StudentInner = None,
    student_outer: StudentOuter = None,
    activation: Activation = None,
    teacher_activation: TeacherActivation = None,
    biases: Biases = False,
    data: DataFile = None,
    target: Target = None,
    ignore: Ignore = None,
    input: Input = None,
    sheet: data_app.SheetName = None,
    decimal: data_app.Decimal = None,
    separator: data_app.Separator = None,
    encoding: data_app.Encoding = None,
    t_end: TEnd = None,
    rule: Rule = None,
    damping: Damping = None,
    rate: Rate = None,
    weight_decay: WeightDecay = None,
    tol: Tol = None,
    solver: Solver = None,
    target_loss: TargetLoss = None,
    max_steps: MaxSteps = None,
    output: Output = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow one start, by default that of the paper's Table 1, and report its plateaus."""
    from jaxsing.cli import flow, settings

    flow.flow(settings.read(settings.FlowSettings, context.params), overwrite)


@app.command()
def verify(
    context: typer.Context,
    file: File = None,
    teacher_inner: TeacherInner = None,
    teacher_outer: TeacherOuter = None,
    units: Annotated[
        int | None, option("Of the students. Default: the teacher's, and at least 2.", "Networks")
    ] = None,
    points: Annotated[int | None, option("Students in each region. Default: 32.", "Check")] = None,
    seed: Annotated[int | None, option("Of the students. Default: 0.", "Check")] = None,
    tol: Annotated[
        float | None, option("The largest relative error that passes. Default: 1e-9.", "Check")
    ] = None,
) -> None:
    """Check the gradient, the Hessian, the Fisher matrix, H and T against autodiff.

    The exit status is 1 if any of them fails.
    """
    from jaxsing.cli import settings, verify

    if not verify.verify(settings.read(settings.VerifySettings, context.params)):
        raise typer.Exit(1)


app.command()(data_app.fit)
app.command()(data_app.predict)
app.add_typer(reproduce_app.app, name="reproduce")


def main() -> None:
    """Run the command line, and report bad input in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.
    # Imports and tracing make millions of objects and little garbage. Searching them, and again at
    # exit, would take a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="jaxsing")
    except (ValueError, OSError, MemoryError, MissingExtraError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
