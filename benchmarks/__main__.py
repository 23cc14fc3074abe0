"""Run the benchmarks and write their tables: ``python -m benchmarks [--gpu] [SUITE ...]``."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from . import gpu, report

HERE = Path(__file__).parent
SUITES = sorted({path.stem.removeprefix("test_") for path in HERE.glob("test_*.py")} - {"gpu"})


def main():
    if "--gpu" in sys.argv:
        return gpu.main([argument for argument in sys.argv[1:] if argument != "--gpu"])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--gpu", action="store_true", help="the run on a GPU; see --gpu --help")
    arguments = parser.parse_args()
    suites = arguments.suites or SUITES
    # A forced OpenBLAS kernel would slow everyone.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    environment["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        files = [str(HERE / f"test_{suite}.py") for suite in suites]
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--benchmark-quiet",
            f"--benchmark-json={results}",
            *files,
        ]
        status = subprocess.run(command, env=environment, check=False).returncode
        if not results.stat().st_size:
            return status
        measured = json.loads(results.read_text())
    packages = ("numpy", "scipy", "tensorly", "tensorly-viz", "pyttb", "pygenten")
    packages += ("tensortools", "matcouply")
    cpu = measured["machine_info"]["cpu"]
    machine = [
        f"{cpu['brand_raw']} (family {cpu.get('family')}, model {cpu.get('model')})",
        f"{os.cpu_count()} cores",
        f"Python {platform.python_version()}",
        *(f"{name} {version(name)}" for name in packages),
    ]
    report.write(measured["benchmarks"], ", ".join(machine) + ".")
    return status


if __name__ == "__main__":
    sys.exit(main())
