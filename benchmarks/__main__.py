"""Run every benchmark: `python -m benchmarks DATA`. Each module also runs alone, with a choice of jobs."""

import pkgutil
import subprocess
import sys
from pathlib import Path

failed = []
for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if module.name not in ("__main__", "harness", "measure"):
        print(f"\n## {module.name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{module.name}", *sys.argv[1:]]).returncode:
            failed.append(module.name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
