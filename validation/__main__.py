"""Print the figures of docs/validation.md.

python -m validation [--data DATA] [CHECK ...]
"""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from validation import classes, fibrosis, kills, necrosis, real, simulated

SEED = 2027  # Not one that was used in development or is used in the tests.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", help="default: all that can run")
    parser.add_argument("--data", type=Path, help="the folder of real images")
    given = parser.parse_args()
    data = given.data
    checks: dict[str, Callable[[], Iterable[dict[str, object]]]] = {
        "accuracy": lambda: simulated.accuracy(SEED),
        "protocols": lambda: simulated.protocols(SEED),
        "fibrosis": lambda: fibrosis.simulated(SEED),
        "necrosis": lambda: necrosis.simulated(SEED),
        "grader": lambda: fibrosis.grader(SEED),
        "kills": kills.demo_study,
    }
    if data:
        checks |= {
            "stability": lambda: (
                {"field": f"{p.parent.name}/{p.name}", **real.stability(p, mpp)} for p, mpp in real.fields(data)
            ),
            "lines": lambda: (
                {"injury scale ×": k, **row} for k in (1.0, 0.7, 1.4) for row in real.marked_lines(data, k)
            ),
            "collagen": lambda: fibrosis.raters(data),
            "recoloured-fibrosis": lambda: fibrosis.recoloured(data, SEED),
            "necrosis-real": lambda: necrosis.real(data),
            "lesions-real": lambda: necrosis.phase_one(data),
            "necrosis-trained": lambda: necrosis.trained(data),
            "classes": lambda: classes.lung(data),
            "osteosarcoma": lambda: classes.osteosarcoma(data),
            "guideline": lambda: map(real.guideline_against_chords, sorted(data.glob("lung-lobes/images/*.jpg"))),
        }
    for name in given.checks or checks:
        print(f"\n{name}\n{pd.DataFrame(checks[name]()).round(3).to_string(index=False)}", flush=True)


main()
