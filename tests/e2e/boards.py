"""The dashboards' queries, with their variables filled in as Grafana would."""

import json

from harness import ROOT

DAY = 86400


def panels(board):
    found = json.loads((ROOT / f"dashboards/{board}.json").read_text())["panels"]
    return {panel["title"]: panel for panel in found if panel["type"] != "row"}


def fill(expr, days=30, **variables):
    values = {"__range_s": days * DAY, "__range": f"{days * DAY}s", "__rate_interval": "10s", "limit": 1000}
    for name, value in {**values, "suite": "api", "branch": ".*", "build": "b", "instance": ".*", **variables}.items():
        expr = expr.replace(f"${name}", str(value))
    return expr


def ask(database, panel, **variables):
    """Each query's result, by the name that it is shown under."""
    if "timeFrom" in panel:
        variables["days"] = int(panel["timeFrom"].rstrip("d"))
    return {
        target["legendFormat"]: database.query(fill(target["expr"], **variables), over_time=target["range"])
        for target in panel["targets"]
    }
