"""The alert rules. Each suite and branch is compared with its own history, over complete runs only."""

import textwrap

from queries import FINISH, RUN, each, only

RECENT_HOURS = 6
HISTORY = "7d"
LEAST_RECENT_RUNS = 3
LEAST_EARLIER_RUNS = 10
HUNG_SECONDS = 600


def runs(metric: str, *, recent: bool) -> str:
    def values(metric: str) -> str:
        return each(metric, by=f"{RUN}, branch", selector="", window=f"{RECENT_HOURS}h" if recent else HISTORY)

    finished = f"({values(FINISH)} {'>' if recent else '<='} time() - {RECENT_HOURS * 3600} < time() + 3600)"
    complete, worked = f"{values('complete')} == 1", f"{values('active_slot_seconds')} > 0"
    return only(values(metric), only(only(finished, complete), worked))


def drift(metric: str, comparison: str) -> str:
    """The recent median against `comparison`, in which `{}` stands for the earlier one."""
    recent, earlier = runs(metric, recent=True), runs(metric, recent=False)
    median = "quantile by (suite, branch) (0.5, {})"
    return "\n".join(
        [
            median.format(recent),
            comparison.format(median.format(earlier)),
            f"and count by (suite, branch) {recent} >= {LEAST_RECENT_RUNS}",
            f"and count by (suite, branch) {earlier} >= {LEAST_EARLIER_RUNS}",
        ]
    )


def rule(name: str, expr: str, hold: str, summary: str, description: str) -> str:
    return f"""\
      - alert: {name}
        expr: |-
{textwrap.indent(expr, " " * 10)}
        for: {hold}
        labels:
          severity: warning
        annotations:
          summary: "{summary}"
          description: "{description}"
"""


def rules() -> str:
    suite = "{{ $labels.suite }} on {{ $labels.branch }}"
    median = f"The median of the last {RECENT_HOURS} hours is "
    seconds = median + "{{ $value | humanizeDuration }}."
    trends = [
        rule(
            "PytestUtilizationFalling",
            drift("utilization_ratio", "< 0.85 * {}"),
            "15m",
            f"{suite} uses less of its slots than usual",
            median + "{{ $value | humanizePercentage }}. Look at idle time by cause.",
        ),
        rule(
            "PytestUnderfillRising",
            drift("underfill_seconds", "> 2 * {} + 10"),
            "15m",
            f"{suite} leaves slots idle while tests wait",
            f"{seconds} A recent run's report names the cause.",
        ),
        rule(
            "PytestDurationRising",
            drift("duration_seconds", "> 1.2 * {} + 5"),
            "15m",
            f"{suite} is slower than usual",
            f"{seconds} Find the first slow run, and its commit, on the trends dashboard.",
        ),
    ]
    server = [
        rule(
            "PytestRunHung",
            f"pytest_live_last_event_age_seconds > {HUNG_SECONDS}",
            "1m",
            "A run of {{ $labels.suite }} looks hung",
            "{{ $labels.log }} has had no event for {{ $value | humanizeDuration }}. slotscope report names the test.",
        ),
        rule(
            "SlotscopeStoreFailing",
            "increase(slotscope_store_errors_total[10m]) > 0",
            "1m",
            "slotscope cannot store or read runs",
            "The log of {{ $labels.instance }} says why: a full disk, a deleted data folder or a damaged run.",
        ),
        rule(
            "SlotscopeDown",
            # A job of another name is known by its having been a slotscope server.
            'up{job=~".*slotscope.*"} == 0\n'
            "or (up == 0 and on (job, instance) last_over_time(slotscope_build_info[7d]))",
            "5m",
            "slotscope cannot be scraped",
            "{{ $labels.instance }} is down, wants a token, or is over the job's sample_limit. "
            "After a limit, lower --max-samples and run slotscope republish.",
        ),
        rule(
            "SlotscopeBacklogStuck",
            "slotscope_backlog_runs > 0 and slotscope_backlog_runs >= slotscope_backlog_runs offset 30m",
            # Longer than the offset, since a backlog that has just appeared is larger than it was.
            "35m",
            "Runs reach slotscope faster than they are scraped",
            "{{ $value }} runs wait at {{ $labels.instance }}. Scrape it more often, or raise --max-samples.",
        ),
    ]
    return (
        "groups:\n  - name: slotscope-trends\n    interval: 5m\n    rules:\n"
        + "".join(trends)
        + "  - name: slotscope-server\n    rules:\n"
        + "".join(server)
    )
