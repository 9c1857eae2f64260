import textwrap

import pytest
from browsing import browser, page, phone  # noqa: F401
from harness import run, with_pytest
from witness import Witnessed


class Suite:
    """A folder of tests for a real pytest to run."""

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "slotscope.jsonl"
        (folder / "pytest.ini").write_text("[pytest]\nmarkers = slow\n")

    def write(self, source, name="test_it.py"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text("import asyncio, os, time, pytest\n" + textwrap.dedent(source))

    def run(self, *arguments, status=0, cooperative=False, **options):
        done = run(*with_pytest(*arguments, cooperative=cooperative), cwd=self.folder, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


@pytest.fixture
def witnessed(suite):
    return Witnessed(suite)


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A private authority, and the certificates and keys that it gave a server and a client."""
    import trustme

    folder, authority = tmp_path_factory.mktemp("pki"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, subject in (("server", "127.0.0.1"), ("client", "client.test")):
        issued = authority.issue_cert(subject)
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return folder
