"""The entry point of `python -m simpletext_bench`."""

from simpletext_bench.cli import main

main()
