"""Each way to install works outside the checkout. The git URL holds what has been committed."""

import os
import re
import shlex
import sys

import pytest
from harness import ROOT, SKEWED, TOOLS, Database, Process, free_port, succeed

# The debug profile and the checkout's own build folder save compiling every dependency again.
BUILDING = {**os.environ, "CARGO_TARGET_DIR": str(ROOT / "target"), "MATURIN_PEP517_ARGS": "--profile dev"}


def from_git():
    """Older pips refuse `slotscope @ URL` for a URL without a host."""
    return f"git+{ROOT.as_uri()}@{succeed('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}#egg=slotscope"


@pytest.mark.parametrize("python", ["conda", "python-newest", "python-free-threaded"])
def test_the_recorder_works_from_a_clean_install(tmp_path, python):
    wheel = next(TOOLS.glob("wheel/*.whl"))
    packages = {"conda": [wheel, "pytest==7.4.0", "pluggy==1.2.0"], "python-newest": [from_git()]}.get(python, [wheel])
    succeed(TOOLS / python / "bin/python", "-m", "venv", tmp_path / "env")
    pip = [tmp_path / "env/bin/python", "-m", "pip", "install", "-r", ROOT / "tests/requirements-recorder.txt"]
    succeed(*pip, *packages, env=BUILDING, timeout=600)
    files = [ROOT / f"tests/e2e/test_{name}.py" for name in ("recorder", "isolation", "plans", "fixture_needs")]
    tests = ["-p", "no:cacheprovider", f"--basetemp={tmp_path}/runs", "-n2", *files]
    assert " passed" in succeed(tmp_path / "env/bin/python", "-m", "pytest", *tests, cwd=tmp_path, timeout=600)


def test_a_commit_is_built_once_and_then_installs_from_pips_cache_without_rust(tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "env")
    install = [tmp_path / "env/bin/pip", "install", "--no-deps", "--force-reinstall", f"--cache-dir={tmp_path}/cache"]
    succeed(*install, from_git(), env=BUILDING, timeout=600)
    assert "Using cached slotscope" in succeed(*install, "--no-index", from_git(), env={"PATH": "/usr/bin:/bin"})
    assert "36% of 4 slots" in succeed(tmp_path / "env/bin/slotscope", "report", SKEWED)


def test_cargo_install_gives_a_working_binary(tmp_path):
    install = ["cargo", "install", "--debug", "--locked", "--git", ROOT.as_uri(), "--root", tmp_path]
    succeed(*install, env=BUILDING, timeout=600)
    assert "36% of 4 slots" in succeed(tmp_path / "bin/slotscope", "report", SKEWED, cwd=tmp_path)


def test_the_readmes_commands_take_a_real_suite_from_a_fresh_clone_to_prometheus_and_otlp(tmp_path):
    succeed("git", "clone", ROOT, tmp_path / "slotscope")
    succeed(sys.executable, "-m", "venv", tmp_path / "env")
    env = {**BUILDING, "PATH": f"{tmp_path}/env/bin:{os.environ['PATH']}"}
    # toolz's wheel has its tests.
    succeed("pip", "install", "--target", tmp_path, "toolz==1.1.0", env=env)
    (tmp_path / "pytest.ini").write_text("[pytest]\ntestpaths = toolz\n")
    [block] = re.findall(
        r"```sh\n(pip install ./slotscope.*?)```", (tmp_path / "slotscope/README.md").read_text(), re.S
    )
    port, passed = free_port(), 'pytest_run_attempts{outcome="passed"} > 150 and on (run_id) pytest_run_complete == 1'
    with Database(tmp_path / "pushed", "victoria-metrics") as pushed:
        block = block.replace("http://localhost:4318", f"{pushed.url}/opentelemetry")
        for command in filter(None, (shlex.split(line, comments=True) for line in block.splitlines())):
            if command[1] != "serve":
                succeed(*command, cwd=tmp_path, env=env, timeout=600)
                continue
            with (
                Process(tmp_path, *command, f"--listen=127.0.0.1:{port}", env=env),
                Database(tmp_path / "scraped", "prometheus", [port]) as scraped,
            ):
                [by_scrape] = scraped.wait_for(passed)
        [by_push] = pushed.wait_for(passed)
    assert (by_push["metric"]["run_id"], by_push["value"][1]) == (by_scrape["metric"]["run_id"], by_scrape["value"][1])
    assert (tmp_path / "report.html").exists() and (tmp_path / "grafana/alerts.yml").exists()


def test_the_guide_runs_as_written_from_a_fresh_clone(tmp_path):
    succeed("git", "clone", ROOT, tmp_path / "slotscope")
    blocks = re.findall(r"```sh\n(.*?)```", (tmp_path / "slotscope/docs/guide.md").read_text(), re.S)
    script = "trap 'kill $(jobs -p)' EXIT\n" + "".join(blocks).replace(":9770", f":{free_port()}")
    # The surrounding CI's labels would make all the guide's builds one.
    env = {name: value for name, value in BUILDING.items() if not name.startswith(("CI", "GITHUB_"))}
    said = succeed("bash", "-ec", script, cwd=tmp_path / "slotscope", env=env, timeout=900)
    assert re.search(r"wait +test_cart.py::test_checkout.*The gate failed", said, re.S)
    assert re.search(r"pass whole build: 32 tests ran in 2 shards of plan", said)
