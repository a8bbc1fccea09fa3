"""`jaxsing verify`: check the hand-derived formulas against autodiff."""

from rich.console import Console
from rich.table import Column, Table

import jaxsing as js
from jaxsing.cli import inputs
from jaxsing.cli.files import progress_bar
from jaxsing.cli.settings import VerifySettings


def verify(settings: VerifySettings) -> bool:
    """Returns whether every check passed."""
    options = settings.model_dump(exclude={"teacher"}, exclude_none=True)
    with progress_bar() as progress:
        progress.add_task("Checking", total=1)
        results = js.verify_closed_forms(inputs.teacher(settings), **options)

    first = next(iter(results.values()))
    numbers = (Column(region.capitalize(), justify="right") for region in first.errors)
    table = Table("Largest error", *numbers, "", box=None)
    for name, result in results.items():
        errors = (f"{error:.1e}" for error in result.errors.values())
        table.add_row(name, *errors, "passed" if result else "FAILED")
    Console().print(table)
    failures = {name: result for name, result in results.items() if not result}
    for name, result in failures.items():
        print(
            f"{name}: entry {list(result.entry)} is {result.derived:.17g} and autodiff gives "
            f"{result.expected:.17g}, at the weights {js.flatten(result.student).tolist()}"
        )
    print(f"{len(results) - len(failures)} of {len(results)} agree with autodiff to {first.tol:g}")
    return not failures
