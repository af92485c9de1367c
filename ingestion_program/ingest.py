"""Codabench runs this. The build puts the package and the wheels that the image lacks beside it."""

import sys
import sysconfig
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).parent / "wheels" / str(sysconfig.get_config_var("SOABI"))))
    from simpletext_bench.codabench.programs import ingest

    sys.exit(ingest(*map(Path, sys.argv[1:])))
