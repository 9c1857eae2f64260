"""The HTML report in Chromium, and the Markdown in a real parser."""

import logs
import pytest
import two_months
from browsing import faults, tab_to
from harness import FIXTURES, SKEWED, SLOTSCOPE, succeed
from markdown_it import MarkdownIt
from playwright.sync_api import expect

HOSTILE = "t.py::t[<img src=x onerror=alert(1)>\"'|`*[a](b)</script><!--]"
HOSTILE_LOG = logs.session([logs.attempt(HOSTILE, "gw0", 1.8e9, 1.8e9 + 5), logs.attempt("u", "gw1", 1.8e9, 1.8e9 + 1)])


def open_report(page, tmp_path, log, *options):
    (tmp_path / "log.jsonl").write_bytes(log)
    succeed(SLOTSCOPE, "report", "--format=html", "-o", tmp_path / "report.html", *options, tmp_path / "log.jsonl")
    page.goto((tmp_path / "report.html").as_uri())


def test_hover_zoom_search_and_sort(page, tmp_path):
    open_report(page, tmp_path, SKEWED.read_bytes())
    canvas, rows = page.locator("canvas"), page.locator(".tests tbody tr")
    canvas.hover(position={"x": 80, "y": 165})
    expect(page.locator(".tip")).to_contain_text("test_a_migrations.py::TestPart0::test_step[0]")
    canvas.hover(position={"x": 600, "y": 60})
    expect(page.locator(".tip")).to_contain_text("stranded behind gw0")

    expect(page.locator(".range")).to_have_text("0 to 6.44 s")
    canvas.drag_to(canvas, source_position={"x": 44, "y": 60}, target_position={"x": 300, "y": 60})
    expect(page.locator(".range")).to_contain_text("0 to 1.")
    page.get_by_text("Reset", exact=True).click()
    page.get_by_label("Zoom in").click()
    expect(page.locator(".range")).to_have_text("1.61 s to 4.83 s")

    drawn = canvas.screenshot()
    page.get_by_label("Search test ids").fill("B_API")
    expect(rows).to_have_count(8)
    assert canvas.screenshot() != drawn
    page.get_by_role("button", name="Test", exact=True).click()
    expect(rows.first).to_contain_text("test_b_api.py::TestPart0::test_step[0]")
    assert len(page.requested) == 1


def test_dark_on_a_phone_with_hostile_text(page, tmp_path):
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    open_report(page, tmp_path, HOSTILE_LOG, "--suite", HOSTILE, "--url=javascript:alert(1)", "--shards")
    expect(page.locator(".run h1")).to_have_text(HOSTILE)
    expect(page.locator(".tests tbody td").first).to_have_text(HOSTILE)
    expect(page.locator("img, a:not([href^='#'], [href^='?q='])")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 29)"


def test_every_test_is_within_reach_and_back_keeps_the_search(page, tmp_path):
    open_report(page, tmp_path, logs.large(3000))
    rows, search, matches = (
        page.locator(".tests tbody tr"),
        page.get_by_label("Search test ids"),
        page.locator(".matches"),
    )
    expect(matches).to_have_text("25 of 3,000 attempts")
    assert abs(matches.bounding_box()["y"] - search.bounding_box()["y"]) < 20
    page.get_by_text("Show more").click()
    expect(rows).to_have_count(125)
    page.get_by_label("Outcome").select_option("failed")
    expect(rows).to_have_count(3)
    page.get_by_label("Outcome").select_option("")

    search.fill("test_case[1")
    page.goto("about:blank")
    page.go_back()
    expect(search).to_have_value("test_case[1")
    expect(matches).to_have_text("25 of 1,111 matches")
    file = page.locator("div:has(> h3:text('By file')) a").first
    file.click()
    expect(search).to_have_value(file.inner_text())
    expect(matches).to_have_text("25 of 50 matches")
    page.go_back()
    expect(matches).to_have_text("25 of 1,111 matches")


def test_an_exact_match_comes_first_with_its_start_end_and_call(page, tmp_path):
    longer = [logs.attempt(f"t.py::test_a_{n}", "gw0", 1.8e9 + 9 * n, 1.8e9 + 9 * n + 9) for n in range(40)]
    open_report(page, tmp_path, logs.session([*longer, logs.attempt("t.py::test_a", "gw1", 1.8e9 + 5, 1.8e9 + 7)]))
    page.get_by_label("Search test ids").fill("test_a")
    row = page.locator(".tests tbody tr").first
    for name, text in {"Test": "t.py::test_a", "Call": "2.00 s", "Start": "5.00 s", "End": "7.00 s"}.items():
        expect(row.locator(f"[data-name={name}]")).to_have_text(text)

    tab_to(page, row.get_by_role("button"))
    page.keyboard.press("Enter")
    expect(page.locator(".range")).to_have_text("3.00 s to 9.00 s")
    for key, shown in (("ArrowRight", "4.20 s to 10.20 s"), ("+", "5.70 s to 8.70 s"), ("Home", "0 to 3.00 s")):
        page.keyboard.press(key)
        expect(page.locator(".range")).to_have_text(shown)


def test_a_finger_pans_the_timeline_and_a_phone_shows_every_column(phone, tmp_path):
    open_report(phone, tmp_path, SKEWED.read_bytes())
    phone.get_by_label("Zoom in").tap()
    phone.locator("canvas").scroll_into_view_if_needed()
    screen, y = phone.context.new_cdp_session(phone), phone.locator("canvas").bounding_box()["y"] + 60
    for kind, xs in (("touchStart", [320]), ("touchMove", [250]), ("touchMove", [60]), ("touchEnd", [])):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y} for x in xs]})
    expect(phone.locator(".range")).to_have_text("3.22 s to 6.44 s")
    assert (
        phone.evaluate(
            "Math.max(...[...document.querySelectorAll('td')].map((td) => td.getBoundingClientRect().right))"
        )
        <= 375
    )


def test_a_log_without_times_has_its_table(page, tmp_path):
    frozen = [logs.attempt("t.py::a", "", 1.8e9, 1.8e9), logs.attempt("t.py::b", "", 1.8e9, 1.8e9, "failed")]
    open_report(page, tmp_path, logs.session(frozen, exit_status=1))
    page.get_by_label("Search test ids").fill("::b")
    expect(page.locator(".tests tbody td")).to_have_text(["t.py::b", "failed", "main"])


def test_an_id_that_the_page_left_out_is_not_said_to_be_absent(page, tmp_path):
    open_report(page, tmp_path, logs.large(25_100))
    page.get_by_label("Search test ids").fill("no such id")
    expect(page.locator(".matches")).to_contain_text("0 matches among the 25,000 failed and longest attempts.")
    expect(page.locator(".matches")).to_contain_text("leaves out the other 100")


def test_a_build_opens_with_its_verdict_links_its_shards_and_marks_a_discarded_run(page, tmp_path):
    open_report(page, tmp_path, b"".join(two_months.logs_of(two_months.RETRIED)))
    expect(page.locator("main > :first-child > .verdict")).to_contain_text("The build passed.")
    names = ["shard 1/2 (the straggler)", "shard 2/2 (discarded)", "shard 2/2"]
    expect(page.locator(".run h1")).to_have_text(names)
    folders = page.locator("section").first.locator("[data-name=Folder]")
    expect(folders).to_have_text(["tests/orders/", "tests/users/"])
    page.locator(".shards").get_by_text("discarded").click()
    expect(page.locator(".run h1").nth(1)).to_be_in_viewport()
    assert faults(page) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_failure_mark_stands_out(page, tmp_path, scheme):
    page.emulate_media(color_scheme=scheme)
    open_report(page, tmp_path, logs.session([logs.attempt("t", "gw0", 1.8e9, 1.8e9 + 5, "failed")], exit_status=1))
    # The lightest and the darkest pixel around the middle of the failed test's bar.
    luminances = page.locator("canvas").evaluate("""(canvas) => {
        const { data } = canvas.getContext("2d").getImageData(canvas.width / 2 - 40, 156, 120, 16);
        const linear = (at) => ((data[at] / 255 + 0.055) / 1.055) ** 2.4;
        const luminance = (at) => 0.21 * linear(at) + 0.72 * linear(at + 1) + 0.07 * linear(at + 2);
        return Array.from({ length: data.length / 4 }, (_, pixel) => luminance(4 * pixel));
    }""")
    assert (max(luminances) + 0.05) / (min(luminances) + 0.05) >= 3


def test_axe_finds_nothing_serious_in_a_report_or_a_comparison(page, tmp_path):
    open_report(page, tmp_path, (FIXTURES / "recorded.jsonl").read_bytes())
    assert faults(page) == []
    sides = [tmp_path / "before.jsonl", tmp_path / "after.jsonl"]
    for side, build in zip(sides, (0, two_months.STEP), strict=True):
        side.write_bytes(b"".join(two_months.logs_of(build)))
    succeed(SLOTSCOPE, "compare", "--format=html", "-o", tmp_path / "changes.html", *sides)
    page.goto((tmp_path / "changes.html").as_uri())
    assert faults(page) == []


def test_markdown_keeps_hostile_text_as_text(page):
    markdown = succeed(SLOTSCOPE, "report", "--format=markdown", "--suite", HOSTILE, "-", input=HOSTILE_LOG.decode())
    page.set_content(MarkdownIt("commonmark").enable("table").render(markdown))
    expect(page.locator("h3")).to_have_text(f"slotscope: {HOSTILE}")
    expect(page.locator("li").first).to_contain_text(HOSTILE)
    expect(page.locator("img, a, script, em")).to_have_count(0)
