"""Following the advice saves what it says."""

from harness import report


def test_a_skewed_suite_gets_faster_by_the_predicted_amount(suite):
    for name, length in {"a": 0.6, "b": 0.1, "c": 0.1, "d": 0.1}.items():
        suite.write(f"@pytest.mark.parametrize('n', range(8))\ndef test_it(n): time.sleep({length})", f"test_{name}.py")
    suite.run("-n4", "--dist=loadfile", "--report-log=before.jsonl")
    before = report(suite.folder / "before.jsonl")
    advice = before["advice"]["suggestions"][0]
    suite.run("-n4", *advice["options"].split(), "--report-log=after.jsonl")
    saved = before["session"]["duration_seconds"] - report(suite.folder / "after.jsonl")["session"]["duration_seconds"]
    assert 2 < advice["low_saving_seconds"] <= saved <= advice["high_saving_seconds"]
