"""`make bench`: progress goes to standard error, and the table to standard output."""

import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

import click

from benchmarks.bench import Bench, private_bench
from benchmarks.results import HEADING, measure, table_lines
from benchmarks.row import Row
from benchmarks.rows import all_rows

ROWS = all_rows()


@click.command(context_settings={"show_default": True}, epilog=f"Rows: {', '.join(ROWS)}")
@click.argument("names", metavar="[ROW]...", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--repeats", type=click.IntRange(1), default=3)
@click.option("--size", type=click.Choice(["tiny", "full"]), default="full")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Times size.")
@click.option("--only", default="", help="Run only the contenders whose names hold this text.")
def main(names: tuple[str, ...], repeats: int, size: str, scale: float, only: str) -> None:
    """Times Towpath and its peers on private servers. With no ROW, it runs them all."""
    folder = Path(tempfile.mkdtemp(prefix="towpath-bench-"))
    lines, failed = [HEADING], []
    with private_bench(folder) as bench:
        for row in (ROWS[name] for name in names or ROWS):
            try:
                lines += _run(row, bench, max(1, round(row.sizes[size] * scale)), repeats, only)
            except Exception:  # The other rows' figures are still worth having.
                traceback.print_exc()
                failed.append(row.name)
    click.echo("\n".join(lines))
    if failed:
        for server in (bench.kafka, bench.postgres):
            shutil.rmtree(server.folder)
        sys.exit(f"Failed: {', '.join(failed)}. The logs are in {folder}")
    shutil.rmtree(folder)


def _run(row: Row, bench: Bench, size: int, repeats: int, only: str) -> list[str]:
    def announce(name: str, figure: float) -> None:
        figure_text = f"{row.unit.show(figure):>12} {row.unit.name}"
        click.echo(f"{time.monotonic() - began:6.0f} s  {name:<44}{figure_text}", err=True)

    click.echo(f"{row.name}: {row.title}", err=True)
    began = time.monotonic()
    return list(table_lines(row, measure(row, bench, size, repeats, only=only, on_figure=announce)))


if __name__ == "__main__":
    main()
