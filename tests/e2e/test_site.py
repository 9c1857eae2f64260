"""A user's tasks on the server's pages, in Chromium, over thousands of builds."""

import json
import re
import time
import urllib.parse

import logs
import pytest
from browsing import faults, tab_to
from harness import ROOT, Server, fetch, until
from playwright.sync_api import expect
from two_months import (
    BUILDS,
    FLAKY,
    LACKS_A_SHARD,
    RETRIED,
    SLOWED,
    STEP,
    STOPPED,
    commit,
    fill,
    finish,
    shard_log,
)

TREND = "/pipeline?suite=api"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site")) as server:
        fill(server)
        yield server


def build_page(server, number):
    [build] = json.loads(server.get(f"/api/v1/builds?build={number}"))["builds"]
    return f"{server.url}/builds/{build['shards'][0]['run_id']}"


def link(page, name):
    return page.get_by_role("link", name=name).first


def day(at):
    return time.strftime("%F", time.gmtime(at))


def place_of_the_chosen_point(page):
    box = page.locator(".chosen").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_from_a_slow_pipeline_to_the_commit_and_the_test_by_pointer(page, server):
    page.goto(server.url)
    expect(page.locator("tr", has_text="acme/shop · api").first).to_contain_text("steady")
    link(page, "acme/shop · api").click()
    # A mix of shards or branches, or the hung build, would give another figure.
    expect(page.locator(".figures b").first).to_have_text(re.compile(r"2 min (0[89]|10) s"))
    expect(page.locator("a.step")).to_have_text([re.compile(rf"\+1[789]% at {commit(STEP)[:10]}")])
    page.locator("a.step").click()
    expect(page.locator(".advice")).to_contain_text(f"It began with acme/shop · api · main · {commit(STEP)[:10]}")
    link(page, SLOWED).click()
    expect(page.locator(".figures div").first).to_have_text(re.compile(r"(79|80)\.\d s(59|60)\.\d s on"))
    link(page, f"build {BUILDS - 1} · shard 1/2").click()
    expect(page.locator(".tests tbody tr")).to_have_text([re.compile(re.escape(SLOWED))])
    link(page, f"build {BUILDS - 1}").click()
    expect(page.locator("h1")).to_contain_text(f"build {BUILDS - 1}")
    link(page, "acme/shop · api").click()
    expect(page.locator("a.step")).to_have_count(1)
    assert all(url.startswith(server.url) for url in page.requested)


def test_the_same_by_keyboard(page, server):
    def follow(target):
        tab_to(page, target)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    page.goto(server.url)
    for name in ("acme/shop · api", "What changed", SLOWED, "acme/shop · api"):
        follow(link(page, name))
    tab_to(page, page.locator("canvas"))
    for key in ("End", "ArrowLeft", "ArrowLeft", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".tip")).to_contain_text(f"build {BUILDS - 6}")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(f"build {BUILDS - 6}")
    follow(link(page, "shard 2/2"))
    expect(page.locator("h1")).to_contain_text("shard 2/2")

    tab_to(page, page.get_by_role("searchbox").first)
    page.keyboard.type(commit(77)[:7].upper())
    with page.expect_navigation():
        page.keyboard.press("Enter")
    follow(link(page, "build 77"))
    expect(page.locator("#live .verdict").first).to_contain_text("The build passed.")


def test_a_click_opens_the_build_under_it_however_close_its_neighbours_are(page, server):
    for leaps in (3, 8, 14):
        page.goto(f"{server.url}{TREND}&days=365")
        page.locator("canvas").focus()
        for _ in range(leaps):
            page.keyboard.press("PageUp")
        meant = re.search(r"build \d+", page.locator(".tip").inner_text())[0]
        page.mouse.click(*place_of_the_chosen_point(page))
        expect(page.locator("h1")).to_have_text(re.compile(f"{meant}$"))


def test_a_hung_build_does_not_flatten_the_trend_and_dragging_zooms_it(page, server):
    page.goto(f"{server.url}{TREND}&days=90")
    page.locator("canvas").press("Home")
    before = place_of_the_chosen_point(page)
    page.locator("canvas").press("End")
    assert before[1] - place_of_the_chosen_point(page)[1] > 8

    page.mouse.move(700, before[1])
    page.mouse.down()
    page.mouse.move(1000, before[1])
    page.mouse.up()
    expect(page).to_have_url(re.compile("since=.*until="))
    expect(page.locator("a.step")).to_have_count(1)
    builds = page.locator(".figures b").nth(1).inner_text()
    assert 150 < int(builds) < 250

    zoomed = urllib.parse.parse_qs(page.url)["until"]
    page.get_by_label("Figure").select_option("machine")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("heading", name="Machine time of each build")).to_be_visible()
    assert urllib.parse.parse_qs(page.url)["until"] == zoomed
    expect(page.locator(".figures b").nth(1)).to_have_text(builds)


def test_a_finger_shows_a_point_and_then_opens_it(phone, server):
    phone.goto(f"{server.url}{TREND}&days=1")
    phone.locator("canvas").scroll_into_view_if_needed()
    phone.locator("canvas").press("End")
    place = place_of_the_chosen_point(phone)
    phone.locator("canvas").blur()
    phone.touchscreen.tap(*place)
    expect(phone.locator(".tip")).to_contain_text(f"build {BUILDS - 3}")
    phone.touchscreen.tap(*place)
    expect(phone.locator("h1")).to_contain_text(f"build {BUILDS - 3}")


def test_an_old_build_is_found_by_its_branch_or_its_day_and_the_address_keeps_the_filters(page, server):
    page.goto(server.url)
    link(page, "Builds").click()
    page.get_by_label("Branch", exact=True).fill("topic-100")
    page.get_by_role("button", name="Show").click()
    expect(page).to_have_url(f"{server.url}/builds?branch=topic-100")
    expect(page.locator("tbody tr")).to_have_count(6)

    page.get_by_label("Before").fill(day(finish(500)))
    page.get_by_role("button", name="Show").click()
    expect(page.locator("main")).to_contain_text("No build matches these filters.")
    link(page, "Remove the filter branch").click()
    expect(page.locator("tbody tr").first).to_contain_text(day(finish(500) - 86_400))
    link(page, "Older builds").click()
    expect(page).to_have_url(re.compile("until=.*before="))
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Branch", exact=True)).to_have_value("topic-100")


def test_a_build_says_what_went_wrong_in_it(page, server):
    page.goto(f"{server.url}/builds?branch=main")
    for number, result in (
        (STOPPED, "failed, incomplete"),
        (RETRIED, "on a retry"),
        (LACKS_A_SHARD, "1 shard missing"),
    ):
        expect(page.locator("tr", has_text=f"build {number}")).to_contain_text(result)

    page.goto(build_page(server, STOPPED))
    expect(page.locator("#live .verdict").first).to_contain_text("The build failed, and is incomplete")
    expect(page.locator("tr", has_text=FLAKY).first).to_contain_text("failed")
    page.goto(build_page(server, LACKS_A_SHARD))
    expect(page.locator(".shards .missing")).to_contain_text("shard 2 of 2 has no log")
    page.goto(build_page(server, RETRIED))
    link(page, "shard 2/2 (discarded)").click()
    expect(page.locator(".advice").first).to_contain_text("This shard was run again.")
    page.goto(build_page(server, STEP))
    expect(page.locator("tr", has_text=SLOWED).first).to_contain_text(re.compile(r"\+(1[789]|2[012])\.\d s"))


def test_pages_follow_a_run_and_a_build_and_say_when_they_cannot(page, tmp_path):
    lines = logs.lopsided(time.time(), 10).splitlines(True)
    followed = tmp_path / "log.jsonl"
    followed.write_bytes(b"".join(lines[:4]))
    with Server(tmp_path, "--data-dir=data", followed) as server:
        page.goto(server.url)
        expect(page.get_by_role("heading", name="Running")).to_be_visible(timeout=15_000)
        with followed.open("ab") as log:
            log.write(b"".join(lines[4:]))
        expect(page.get_by_role("heading", name="Running")).to_have_count(0, timeout=15_000)
        expect(page.locator("tr", has_text="passed")).to_have_count(1, timeout=15_000)

        today = time.time() - finish(3)
        server.upload(shard_log(3, "1/2", today))
        page.goto(build_page(server, 3))
        expect(page.locator(".missing")).to_be_visible()
        server.upload(shard_log(3, "2/2", today))
        expect(page.locator("#live .verdict").first).to_contain_text("The build passed.", timeout=15_000)
        page.goto(server.url)
    expect(page.get_by_role("status")).to_contain_text("This page is as of", timeout=15_000)


PAGES = {
    "front": "/",
    "builds": "/builds?branch=main&limit=30",
    "no builds": "/builds?branch=none",
    "pipeline": f"{TREND}&days=90",
    "empty pipeline": f"{TREND}&branch=none",
    "young pipeline": "/pipeline?suite=docs",
    "build": "/builds/{retried}",
    "run": "/runs/{retried}",
    "step": "/changes/{step}",
    "test": f"/tests?days=90&id={FLAKY}",
    "no test": "/tests?id=none",
    "search": "/search?q=20",
    "tests found": "/search?q=test",
    "nothing found": "/search?q=none",
    "error": "/builds/none",
}


def address(server, name):
    ids = {key: build_page(server, number)[-16:] for key, number in {"retried": RETRIED, "step": STEP}.items()}
    return server.url + PAGES[name].format(**ids)


@pytest.mark.parametrize("name", PAGES)
def test_axe_finds_nothing_serious(page, server, name):
    page.goto(address(server, name))
    assert faults(page) == []


def test_the_bundled_history_has_its_step_its_flaky_test_and_metrics(page, tmp_path):
    [command] = re.findall(r"cargo run --release -- serve (\S+)", (ROOT / "README.md").read_text())
    with Server(tmp_path, ROOT / command) as server:
        until(lambda: fetch(f"{server.url}/-/ready")[0] == 200)
        assert len(server.values("pytest_run_duration_seconds")) > 50
        page.goto(server.url)
        link(page, "acme/shop").click()
        expect(page.locator("tr", has_text="test_session_expires").last).to_contain_text("of 50")
        page.locator("a.step").click()
        expect(page.locator(".advice")).to_contain_text(re.compile("began with .*build 26"))
        expect(page.locator("tr", has_text="test_checkout")).to_contain_text("wait")
