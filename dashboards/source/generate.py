"""Writes the dashboards and the alert rules. Usage: python dashboards/source/generate.py [FOLDER]"""

import json
import sys
from pathlib import Path

import alerts
import boards


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    for board in (boards.trends, boards.build, boards.health):
        (folder / f"{board.__name__}.json").write_text(json.dumps(board(), indent=1) + "\n")
    (folder / "alerts.yml").write_text(alerts.rules())


if __name__ == "__main__":
    main()
