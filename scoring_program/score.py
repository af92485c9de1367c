"""Entry script of the scoring program. The build adds the package's runtime and its wheels beside this file."""

import sys
import sysconfig
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).parent / "wheels" / str(sysconfig.get_config_var("SOABI"))))
    from simpletext_bench.codabench.programs import score

    sys.exit(score(*map(Path, sys.argv[1:])))
