"""Build dist/<subtask>.zip from the settings beside this file. Accepts the options of `simpletext bundle`."""

import sys
from pathlib import Path

from simpletext_bench.cli import main

if __name__ == "__main__":
    main(["bundle", "--settings", str(Path(__file__).with_name("competition.yaml")), *sys.argv[1:]])
