"""The `fill` command."""

import click

from mcutrain.cli.console import json_option, print_json
from mcutrain.errors import quoted
from mcutrain.workflows.fill import WINDOW, fill


@click.command("fill", epilog="Example: mcutrain fill log.csv -o complete.csv")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write the CSV to a file.")
@click.option("--target", metavar="COL", help="The column or columns to fill [all].")
@click.option(
    "--window", type=int, default=WINDOW, help=f"Readings to weigh on each side [{WINDOW}]."
)
@json_option
def fill_command(
    data: str, output: str | None, target: str | None, window: int, as_json: bool
) -> None:
    """Complete the gaps in the log DATA from both sides, and print it as CSV.

    Rows that the timestamps show to be missing are added. A last column, "filled", names the
    cells of each row that are estimates.
    """
    result = fill(data, output=output, target=target, window=window)
    counts = {name: int(new.sum()) for name, new in result.filled.items() if new.any()}
    if as_json:
        print_json({"filled": counts, "added_rows": result.added_rows, "notes": result.notes})
        return
    summary = ", ".join(f"{count:,} in {quoted(name)}" for name, count in counts.items())
    for line in (*result.notes, f"Cells filled: {summary or 'none'}."):
        click.echo(line, err=True)
    if not output:
        click.echo(result.text.encode(), nl=False)
