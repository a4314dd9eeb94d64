"""The start of every command."""

from app.infra import malloc
from app.infra.resources import choose_polars_build


def main() -> None:
    with malloc.gc_frozen():
        choose_polars_build()
        from app.cli import cli
    cli()


if __name__ == "__main__":
    main()
