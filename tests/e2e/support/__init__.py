"""What the end-to-end tests, the soak and the benchmarks share. Nothing here needs pytest."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("LTRACE_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "tests/e2e/programs"
