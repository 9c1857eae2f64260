"""The dashboards: what each panel asks, how to read it, and what to do about it."""

import queries as q
from panels import (
    BUILD_LINK,
    SLOT_SECONDS,
    Json,
    Series,
    bars,
    choice,
    dashboard,
    lines,
    points,
    row,
    stat,
    table,
    text,
)

VARIABLES = [
    choice("suite", "label_values(pytest_run_info, suite)"),
    choice("branch", 'label_values(pytest_run_info{suite="$suite"}, branch)', many=True),
    text("server", "http://localhost:9770", "The slotscope server that run links lead to."),
]

# Title, metric, unit, and how to read it.
HEADLINES = [
    (
        "Duration",
        "duration_seconds",
        "s",
        "First test's start to last test's end. At a step up, look at that run's commit.",
    ),
    (
        "Utilization",
        "utilization_ratio",
        "percentunit",
        "Share of slot time that ran tests. Under 90%, see idle time by cause.",
    ),
    (
        "Idle slot time",
        "idle_slot_seconds",
        SLOT_SECONDS,
        "Capacity paid for and not used. If it grows, see idle time by cause.",
    ),
    ("Underfill", "underfill_seconds", "s", "Time with idle slots while tests were queued. Try --dist worksteal."),
]


def marked(metric: str) -> Series:
    return {"complete": q.points(metric), "incomplete": q.points(metric, complete=False)}


def by(metric: str, label: str, *values: str) -> Series:
    return {value: q.points(metric, f'{label}="{value}"') for value in values}


def quantiles(histogram: str) -> Series:
    return {f"p{share}": q.quantile(share / 100, histogram) for share in (50, 90, 99)}


def live(metric: str) -> str:
    return f"max by (log) (pytest_live_{metric}{{{q.SELECTOR}}})"


def trends() -> Json:
    counts = {
        "newest drawn": f"count({q.NEWEST})",
        "of": f"count({q.IN_RANGE})",
        "incomplete": f"count({q.IN_RANGE} unless {q.COMPLETE}) or vector(0)",
    }
    panels = [
        *(
            stat(
                title,
                f"The latest complete run, and the median of the range. {about}",
                unit,
                {"latest": q.latest(metric), "usual": q.median(metric)},
            )
            for title, metric, unit, about in HEADLINES
        ),
        stat(
            "Runs",
            "Point panels draw the newest runs in the range. To see more, raise the limit above.",
            "none",
            counts,
            4,
        ),
        row("Each run"),
        *(
            points(
                f"{title} per run",
                f"{about} Incomplete runs are orange; click a point for its report.",
                unit,
                marked(metric),
            )
            for title, metric, unit, about in HEADLINES
        ),
        points(
            "Duration per build",
            "Each complete build once, at its longest shard. If it rises and most runs do not, open it and rebalance.",
            "s",
            {"longest shard": q.build_durations()},
            BUILD_LINK,
        ),
        points(
            "Idle time by cause",
            "Complete runs. Underfill: try another --dist. Drain: split the last tests. Gaps: merge tiny tests.",
            SLOT_SECONDS,
            by("idle_by_cause_slot_seconds", "cause", "underfill", "drain", "gaps"),
        ),
        points(
            "Time by phase",
            "Summed over each complete run. If setup or teardown grows, look at fixtures; if call, at tests.",
            "s",
            by("phase_seconds", "phase", "call", "setup", "teardown"),
        ),
        points(
            "Attempts",
            "In each complete run. After a drop, check that no tests went missing.",
            "none",
            by("attempts", "outcome", "passed", "skipped", "xfailed"),
        ),
        points(
            "Failures and reruns",
            "In each complete run. Steady reruns are flaky tests that cost slot time; a run's report names them.",
            "none",
            by("attempts", "outcome", "failed", "rerun", "crashed"),
        ),
        bars(
            "Test duration",
            "Over complete runs, estimated from buckets. A high p99 makes long tails: split them.",
            "s",
            quantiles("test_duration_seconds"),
            6,
        ),
        bars(
            "Underfill window length",
            "Over complete runs. If long, try --dist worksteal; if short, look at delays between tests.",
            "s",
            quantiles("underfill_window_seconds"),
            6,
        ),
        table(
            "Worst runs",
            "The 20 complete runs with most idle time. Follow url to the CI job, or run_id to the report.",
            ["finished", "branch", "commit", "build", "shard"],
            {
                "idle": (SLOT_SECONDS, q.worst("idle_slot_seconds", with_details=True)),
                "duration": ("s", q.worst("duration_seconds")),
                "utilization": ("percentunit", q.worst("utilization_ratio")),
            },
            "idle",
        ),
        row("Last 90 days"),
        *(
            {
                **points(
                    f"{title}, long range",
                    f"Complete runs, averaged in 100 bins. {about}",
                    unit,
                    {"average": q.binned(metric)},
                    None,
                ),
                "timeFrom": "90d",
            }
            for title, metric, unit, about in HEADLINES[:2]
        ),
        row("Runs recorded with pytest --slotscope"),
        points(
            "CPU, run queue and wait",
            "Much run queue: use fewer workers or a larger runner. Much wait: remove sleeps, or add workers.",
            "s",
            by("test_time_seconds", "state", "cpu", "runqueue", "wait"),
            width=8,
        ),
        points(
            "Start-up",
            "Process start to first test. Every slot pays it: trim imports and collection.",
            "s",
            marked("startup_seconds"),
            width=8,
        ),
        points(
            "Over the idle ceiling",
            "Tests and fixtures that waited too long. The run's report lists them: fix them, or mark them slow.",
            "none",
            marked("tests_over_idle_ceiling"),
            width=8,
        ),
        row("Runs in progress, in files that a server follows"),
        lines(
            "Active tests",
            "Below the worker count while tests are queued is underfill: read the run's report.",
            "none",
            {"{{log}}": live("active_tests")},
            8,
        ),
        lines(
            "Progress",
            "Finished should climb and queued should fall. If both are flat, look for a hung test.",
            "none",
            {"finished {{log}}": live("finished_tests"), "queued {{log}}": live("queued_tests")},
            8,
        ),
        lines(
            "Time since the last event",
            "Past your slowest test's length, the run is hung: stop it.",
            "s",
            {"{{log}}": live("last_event_age_seconds")},
            8,
        ),
    ]
    limit = text("limit", "1000", "The most runs that a point panel draws.")
    return dashboard(
        "trends", "Is the suite getting slower, emptier or more lopsided?", "24h", [*VARIABLES, limit], panels
    )


def build() -> Json:
    duration = q.shards("duration_seconds")
    info = q.of_build("info", by=", commit, url")
    panels = [
        stat(
            "Duration", "The longest shard's. To shorten it, move tests off the straggler.", "s", {"build": q.LONGEST}
        ),
        stat(
            "Utilization",
            "Test time over all slots of all shards. If it is below the shards' own, rebalance them.",
            "percentunit",
            {"build": q.BUILD_UTILIZATION},
        ),
        stat(
            "Lost to skew",
            "Slot time of shards that finished early. Split by recorded durations.",
            SLOT_SECONDS,
            {"build": f"sum({q.SKEW})"},
        ),
        stat(
            "Straggler",
            "The shard that the build waited for. Start with its report.",
            "s",
            {"{{name}}": q.named(f"topk(1, {duration})")},
        ),
        stat(
            "Shards",
            "A retried shard counts once. With any incomplete, the figures cover only what ran: rerun it.",
            "none",
            {"all": f"count({q.SHARDS})", "incomplete": f"sum(1 - {q.shards('complete')})"},
            4,
        ),
        bars(
            "Duration by shard",
            "The bars should be level. If not, split by recorded durations.",
            "s",
            {"{{name}}": q.named(duration)},
        ),
        bars(
            "Skew by shard",
            "What each shard's slots lost by finishing early. Give the top ones more tests.",
            SLOT_SECONDS,
            {"{{name}}": q.named(q.SKEW)},
        ),
        table(
            "Shards side by side",
            "Low utilization is a problem inside a shard: follow run_id. High skew is one between them: rebalance.",
            ["shard", "commit"],
            {
                "duration": ("s", q.described(duration, "commit, url", info)),
                "slots": ("none", q.SLOTS),
                "utilization": ("percentunit", q.shards("utilization_ratio")),
                "skew": (SLOT_SECONDS, q.SKEW),
                "complete": ("bool_yes_no", q.shards("complete")),
            },
            "duration",
        ),
    ]
    ends = q.each(q.FINISH, 'build!=""', by="build")
    newest_first = choice("build", f"query_result(sort_desc(topk(500, {ends})))", regex='/build="([^"]+)"/', sort=0)
    return dashboard("build", "Which shard did this build wait for?", "24h", [*VARIABLES, newest_first], panels)


def health() -> Json:
    def now(metric: str) -> str:
        return f'sum(slotscope_{metric}{{instance=~"$instance"}})'

    def hourly(counter: str, by: str = "") -> str:
        return f'3600 * sum by ({by}) (rate(slotscope_{counter}_total{{instance=~"$instance"}}[$__rate_interval]))'

    versions = 'count by (version) (slotscope_build_info{instance=~"$instance"})'
    panels = [
        stat(
            "Servers",
            "Scraped servers by version. With no data, check Prometheus's targets.",
            "none",
            {"{{version}}": versions},
            6,
        ),
        stat(
            "Stored runs",
            "Their figures are kept for good. If this falls, check the data volume.",
            "none",
            {"runs": now("stored_runs")},
            6,
        ),
        stat(
            "Stored logs",
            "At the budget, old runs lose their reports. Raise --log-budget to keep more.",
            "bytes",
            {"logs": now("stored_log_bytes")},
            6,
        ),
        stat(
            "Followed files",
            "0 on a server that should follow logs: check its paths.",
            "none",
            {"files": now("watched_files")},
            6,
        ),
        lines(
            "Runs stored per hour",
            "If this drops to 0 while CI is busy, check the push step and the token.",
            "none",
            {"{{source}}": hourly("runs", "source")},
        ),
        lines(
            "Runs on /metrics",
            "A backlog follows an outage of Prometheus and drains by itself. If it stays, raise --max-samples.",
            "none",
            {"exposed": now("exposed_runs"), "backlog": now("backlog_runs"), "omitted": now("omitted_runs")},
        ),
        lines(
            "Errors per hour",
            "The server's log names each one. Store errors usually mean a full disk: free some space.",
            "none",
            {"unreadable logs": hourly("log_errors"), "store": hourly("store_errors")},
        ),
        lines(
            "Refused requests per hour",
            "401: check the token. 413: raise --max-upload. 503: too many at once.",
            "none",
            {"{{code}}": hourly("refused_requests", "code")},
        ),
    ]
    instance = choice("instance", "label_values(slotscope_build_info, instance)", many=True)
    return dashboard("health", "Is the slotscope server losing anything?", "6h", [instance], panels)
