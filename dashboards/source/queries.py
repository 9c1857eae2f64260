"""PromQL that counts each run once.

A run has short-lived series of its own, which may arrive late, twice, or by two paths. So every query takes the last
value of each series in the range, keeps one for each `run_id`, and places it by the run's own finish time.
"""

SELECTOR = 'suite="$suite", branch=~"$branch"'
RUN = "suite, run_id"
FINISH = "finish_timestamp_seconds"


def each(metric: str, match: str = "", by: str = RUN, selector: str = SELECTOR, window: str = "$__range") -> str:
    """One value for each run."""
    matchers = ", ".join(part for part in (selector, match) if part)
    return f"max by ({by}) (last_over_time(pytest_run_{metric}{f'{{{matchers}}}' if matchers else ''}[{window}]))"


def only(values: str, runs: str) -> str:
    return f"({values} and on ({RUN}) {runs})"


# Each of these gives the finish times of a set of runs. A runner's clock may be an hour ahead.
IN_RANGE = f"({each(FINISH)} > time() - $__range_s < time() + 3600)"
NEWEST = f"topk($limit, {IN_RANGE})"
COMPLETE = only(IN_RANGE, f"{each('complete')} == 1")
# What averages are taken over: complete runs in which some test took time.
USUAL = only(COMPLETE, f"{each('active_slot_seconds')} > 0")


def dated(values: str, milliseconds: str) -> str:
    """Adds a `finished` label, which a transformation turns into the time axis."""
    return f'{values} * on ({RUN}) group_left (finished) count_values by ({RUN}) ("finished", {milliseconds})'


def points(metric: str, match: str = "", *, complete: bool = True) -> str:
    runs = only(NEWEST, f"{each('complete')} == {int(complete)}")
    return dated(each(metric, match), f"round(1000 * {runs})")


def latest(metric: str) -> str:
    return f"max({only(each(metric), f'topk(1, {USUAL})')})"


def median(metric: str) -> str:
    return f"quantile(0.5, {only(each(metric), USUAL)})"


def binned(metric: str) -> str:
    """The average in each hundredth of the range."""
    return f"avg by (suite, finished) ({dated(each(metric), f'floor({USUAL} / ($__range_s / 100)) * $__range_s * 10')})"


def quantile(share: float, histogram: str) -> str:
    # With a series for each bucket this is the costliest query, and leaving `suite` out of the keys saves a quarter.
    # Prometheus stores le="1.0" from a scrape and le="1" from OTLP.
    last = f"last_over_time(pytest_run_{histogram}_bucket{{{SELECTOR}}}[$__range])"
    buckets = f'max by (run_id, le) (label_replace({last}, "le", "$1", "le", "(.+)\\\\.0"))'
    return f"histogram_quantile({share}, sum by (le) ({buckets} and on (run_id) {COMPLETE}))"


# The finish time breaks ties, so that each column of the table picks the same runs.
WORST = f"topk(20, {each('idle_slot_seconds')} + ({USUAL} - time()) / 1e9)"


def described(values: str, labels: str, info: str) -> str:
    return f"{values} * on ({RUN}) group_left ({labels}) topk by ({RUN}) (1, {info})"


def worst(metric: str, *, with_details: bool = False) -> str:
    values = only(each(metric), WORST)
    if not with_details:
        return values
    labels = "branch, build, shard, commit, url"
    return described(dated(values, f"round(1000 * {IN_RANGE})"), labels, each("info", by=f"{RUN}, {labels}"))


def of_build(metric: str, match: str = "", by: str = "") -> str:
    return each(metric, match, by=f"{RUN}, shard{by}", selector=f'{SELECTOR}, build="$build"')


# A retried shard replaces its first try. Runs without a shard label each count once.
LABELLED, UNLABELLED = of_build(FINISH, 'shard!=""'), of_build(FINISH, 'shard=""')
SHARDS = f"(topk by (shard) (1, {LABELLED}) or {UNLABELLED})"


def shards(metric: str) -> str:
    return only(of_build(metric), SHARDS)


OWN_SLOTS = f"({shards('target_slots')} or {shards('peak_active_tests')})"
# A shard that ran nothing looks serial, but was paid for like its siblings.
BLANK = only(f"({shards('collected_tests')} == 0)", of_build("info", 'target_source="serial"'))
SLOTS = f"({BLANK} + scalar(max({OWN_SLOTS})) or {OWN_SLOTS})"
LONGEST = f"max({shards('duration_seconds')})"
SKEW = f"{SLOTS} * (scalar({LONGEST}) - {shards('duration_seconds')})"
BUILD_UTILIZATION = f"sum({shards('active_slot_seconds')}) / (sum({SLOTS}) * {LONGEST} > 0)"


def named(values: str) -> str:
    """Adds a `name` label: the shard's, or else the start of the run's id."""
    by_run = f'label_replace({values}, "name", "run $1", "run_id", "(.{{1,6}}).*")'
    return f'label_replace({by_run}, "name", "shard $1", "shard", "(.+)")'


def build_durations() -> str:
    """A point for each build whose shards are all complete: its longest shard, when its last one finished."""

    def parts(metric: str, match: str = "") -> str:
        return each(metric, match, by=f"{RUN}, build, shard", selector=f'{SELECTOR}, build!=""')

    labelled, unlabelled = parts(FINISH, 'shard!=""'), parts(FINISH, 'shard=""')
    counted = f"(topk by (build, shard) (1, {labelled}) or {unlabelled})"
    ends = f"(max by (build) ({counted}) > time() - $__range_s)"
    incomplete = only(f"({parts('complete')} == 0)", counted)
    whole = f"topk($limit, {ends} unless on (build) {incomplete})"
    longest = f"max by (build) {only(parts('duration_seconds'), counted)}"
    return f'{longest} * on (build) group_left (finished) count_values by (build) ("finished", round(1000 * {whole}))'
