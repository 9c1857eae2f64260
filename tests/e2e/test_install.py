"""Each way to install works outside the checkout. The git URL holds what has been committed."""

import os
import sys

import pytest
from harness import ROOT, SKEWED, TOOLS, succeed

# The debug profile and the checkout's own build folder save compiling every dependency again.
BUILDING = {**os.environ, "CARGO_TARGET_DIR": str(ROOT / "target"), "MATURIN_PEP517_ARGS": "--profile dev"}


@pytest.mark.parametrize("source", ["wheel, oldest versions", "git URL"])
def test_the_recorder_works_from_a_clean_install(tmp_path, source):
    python, packages = sys.executable, [f"git+{ROOT.as_uri()}"]
    if source != "git URL":
        python, packages = TOOLS / "conda/bin/python", [*TOOLS.glob("wheel/*.whl"), "pytest==7.4.0", "pluggy==1.2.0"]
    succeed(python, "-m", "venv", tmp_path / "env")
    pip = [tmp_path / "env/bin/python", "-m", "pip", "install", "-r", ROOT / "tests/requirements-recorder.txt"]
    succeed(*pip, *packages, env=BUILDING, timeout=600)
    files = [ROOT / f"tests/e2e/test_{name}.py" for name in ("recorder", "isolation")]
    tests = ["-p", "no:cacheprovider", f"--basetemp={tmp_path}/runs", "-n2", *files]
    assert " passed" in succeed(tmp_path / "env/bin/python", "-m", "pytest", *tests, cwd=tmp_path, timeout=300)


def test_cargo_install_gives_a_working_binary(tmp_path):
    install = ["cargo", "install", "--debug", "--locked", "--git", ROOT.as_uri(), "--root", tmp_path]
    succeed(*install, env=BUILDING, timeout=600)
    assert "36% of 4 slots" in succeed(tmp_path / "bin/slotscope", "report", SKEWED, cwd=tmp_path)
