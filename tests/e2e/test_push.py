"""`push` exits 0 only if the receiver accepted everything."""

import subprocess
import time

import logs
import pytest
from grpc import StatusCode
from harness import SKEWED, SLOTSCOPE, free_port, run
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from receivers import SILENCE, Grpc, Http

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def partial(rejected):
    success = {"rejected_data_points": rejected, "error_message": "too many series for hunter22"}
    return ExportMetricsServiceResponse(partial_success=success).SerializeToString()


def push(receiver, *arguments, **variables):
    env = {
        name if name == "TRACEPARENT" else f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in variables.items()
    }
    return run(
        SLOTSCOPE, "push", f"--otlp-endpoint={receiver.url}", f"--protocol={receiver.protocol}", *arguments, env=env
    )


@pytest.mark.parametrize(
    ("kind", "replies", "status", "tries", "words"),
    [
        (Http, [(400, PROTOBUF, b"\x12\x0bbad buckets")], 3, 1, "400 Bad Request: bad buckets"),
        (Http, [(401, {}, b"no such key: hunter22\x1b[2J")], 3, 1, "401 Unauthorized: no such key: ***"),
        (Http, [(503, {}, b""), (200, {}, b"")], 0, 2, "sent the metrics of 1 run"),
        (Http, [(200, PROTOBUF, partial(3))], 3, 1, "rejected 3 of the items sent: too many series"),
        (Http, [(200, PROTOBUF, partial(0))], 0, 1, "warns: too many series"),
        (
            Http,
            [(200, {"Content-Type": "application/json"}, b'{"partialSuccess":{"rejectedDataPoints":"2"}}')],
            3,
            1,
            "rejected 2",
        ),
        (Http, [(200, {"Content-Type": "text/html"}, b"<html>Sign in</html>")], 3, 1, "not OTLP"),
        (Http, [(200, {}, b"<html>Sign in</html>")], 3, 1, "not OTLP"),
        (Http, [(302, {"Location": "/login"}, b"")], 3, 1, "302"),
        (Http, [SILENCE], 3, 1, "timed out"),
        (Grpc, [(StatusCode.INVALID_ARGUMENT, "bad buckets")], 3, 1, "InvalidArgument: bad buckets"),
        (Grpc, [(StatusCode.UNAUTHENTICATED, "no such key: hunter22")], 3, 1, "no such key: ***"),
        (Grpc, [(StatusCode.UNAVAILABLE, "starting"), b""], 0, 2, "sent the metrics of 1 run"),
        (Grpc, [partial(3)], 3, 1, "rejected 3 of the items sent: too many series"),
        (Grpc, [partial(0)], 0, 1, "warns: too many series"),
        (Grpc, [SILENCE], 3, 1, "Timeout"),
    ],
)
def test_each_reply_gives_the_right_status(kind, replies, status, tries, words):
    with kind(*replies) as receiver:
        done = push(receiver, SKEWED, TIMEOUT=1500, HEADERS="authorization=Bearer%20hunter22", COMPRESSION="gzip")
    assert (done.returncode, len(receiver.requests)) == (status, tries), done.stderr
    assert words in done.stderr and "hunter22" not in done.stderr and "\x1b" not in done.stderr
    assert receiver.headers[0]["authorization"] == "Bearer hunter22"


def test_retry_after_is_honoured():
    began = time.monotonic()
    with Http((429, {"Retry-After": "1"}, b""), (200, {}, b"")) as receiver:
        assert push(receiver, SKEWED, TIMEOUT=500).returncode == 0
    assert time.monotonic() - began > 1


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_nobody_listening(protocol):
    variables = {"ENDPOINT": f"http://bot:hunter22^@127.0.0.1:{free_port()}", "PROTOCOL": protocol, "TIMEOUT": "500"}
    done = run(
        SLOTSCOPE, "push", SKEWED, env={f"OTEL_EXPORTER_OTLP_{name}": value for name, value in variables.items()}
    )
    assert done.returncode == 3 and "refused" in done.stderr and "hunter22" not in done.stderr


@pytest.mark.parametrize("kind", [Http, Grpc])
def test_tls_with_a_private_authority_and_a_client_certificate(kind, pki):
    client = {"CLIENT_CERTIFICATE": pki / "client.pem", "CLIENT_KEY": pki / "client.key"}
    with kind(pki=pki) as receiver:
        untrusted = push(receiver, SKEWED, TIMEOUT=700, **client)
        assert untrusted.returncode == 3 and "UnknownIssuer" in untrusted.stderr
        assert push(receiver, SKEWED, TIMEOUT=700, CERTIFICATE=pki / "ca.pem").returncode == 3
        assert push(receiver, SKEWED, CERTIFICATE=pki / "ca.pem", **client).returncode == 0
    assert len(receiver.requests) == 1


def test_many_runs_keep_their_points_and_their_resource(tmp_path):
    (tmp_path / "log.jsonl").write_bytes(b"".join(logs.lopsided(1.8e9 + n, 10) for n in range(300)))
    with Http() as receiver:
        assert (
            push(
                receiver, tmp_path, "--build=7", "--branch=main", "--commit=abc", "--url=https://a:b@ci.test/"
            ).returncode
            == 0
        )
    sent = [request.resource_metrics[0] for request in receiver.requests]
    points = [
        point
        for each in sent
        for metric in each.scope_metrics[0].metrics
        if metric.name == "pytest_run_attempts"
        for point in metric.gauge.data_points
    ]
    assert len(points) == 300 * 8 and abs(points[0].time_unix_nano / 1e9 - time.time()) < 60
    resource = {pair.key: pair.value.string_value for pair in sent[0].resource.attributes}
    conventions = [
        "test.suite.name",
        "cicd.pipeline.run.id",
        "cicd.pipeline.run.url.full",
        "vcs.ref.head.name",
        "vcs.ref.head.revision",
    ]
    assert [resource[key] for key in conventions] == ["pytest", "7", "https://ci.test/", "main", "abc"]


@pytest.fixture(scope="module")
def large_log(tmp_path_factory):
    log = tmp_path_factory.mktemp("large") / "log.jsonl"
    log.write_bytes(logs.large(20_000))
    return log


@pytest.mark.parametrize("kind", [Http, Grpc])
def test_every_span_of_a_large_run_arrives(kind, large_log):
    with kind() as receiver:
        assert (
            push(
                receiver, large_log, "--traces", "--max-spans=0", TRACEPARENT=f"00-{'ab' * 16}-{'cd' * 8}-01"
            ).returncode
            == 0
        )
    spans = {span.span_id: span for span in receiver.spans()}
    assert len(spans) == len(receiver.spans()) == 1 + 4 + 20_000
    assert {span.trace_id.hex() for span in spans.values()} == {"ab" * 16}
    assert [span.parent_span_id.hex() for span in spans.values() if span.parent_span_id not in spans] == ["cd" * 8]
    for span in spans.values():
        parent = spans.get(span.parent_span_id, span)
        assert (
            parent.start_time_unix_nano
            <= span.start_time_unix_nano
            <= span.end_time_unix_nano
            <= parent.end_time_unix_nano
        )


def test_the_cap_keeps_failures_and_a_second_push_is_the_same_trace(large_log):
    with Http() as first, Http() as second:
        done = [push(receiver, large_log, "--traces", "--max-spans=30") for receiver in (first, second)]
    assert "19970 shorter ones were left out" in done[0].stderr
    assert first.spans() == second.spans()
    tests = [span for span in first.spans() if "::" in span.name]
    assert sorted(span.status.message for span in tests) == [""] * 10 + ["failed"] * 20
    assert all(span.end_time_unix_nano - span.start_time_unix_nano > 3e8 for span in tests if not span.status.message)


def test_rejected_spans_fail_the_push():
    with Grpc(b"", partial(5)) as receiver:
        done = push(receiver, SKEWED, "--traces")
    assert done.returncode == 3 and "rejected 5" in done.stderr


def test_each_run_is_an_instance_of_its_own_and_resource_attributes_are_decoded(tmp_path):
    (tmp_path / "log.jsonl").write_bytes(logs.lopsided(1.8e9, 10) + logs.lopsided(1.8e9 + 1, 10))
    variables = {"OTEL_RESOURCE_ATTRIBUTES": "team=a%2Cb%20c,service.instance.id=runner", "OTEL_SERVICE_NAME": "1%25"}
    with Http() as receiver:
        assert run(SLOTSCOPE, "push", f"--otlp-endpoint={receiver.url}", tmp_path, env=variables).returncode == 0
    resources = [request.resource_metrics[0].resource.attributes for request in receiver.requests]
    resources = [{pair.key: pair.value.string_value for pair in resource} for resource in resources]
    assert len({resource["service.instance.id"] for resource in resources}) == 2
    assert (resources[0]["team"], resources[0]["service.name"]) == ("a,b c", "1%25")


def test_nothing_is_sent_when_the_sdk_is_disabled():
    with Http() as receiver:
        done = run(
            SLOTSCOPE, "push", f"--otlp-endpoint={receiver.url}", "--traces", SKEWED, env={"OTEL_SDK_DISABLED": "true"}
        )
    assert (done.returncode, receiver.requests) == (0, []) and "OTEL_SDK_DISABLED" in done.stderr


@pytest.mark.parametrize("kind", [Http, Grpc])
def test_a_timeout_of_zero_is_no_limit(kind):
    with kind(SILENCE) as receiver, pytest.raises(subprocess.TimeoutExpired):
        env = {"OTEL_EXPORTER_OTLP_TIMEOUT": "0"}
        run(
            SLOTSCOPE,
            "push",
            f"--otlp-endpoint={receiver.url}",
            f"--protocol={kind.protocol}",
            SKEWED,
            env=env,
            timeout=11,
        )


def test_the_largest_labels_and_ids_fit_what_a_grpc_receiver_takes(tmp_path):
    long_ids = (logs.attempt(f"{n}{'t' * 9000}", "gw0", 1.8e9 + n, 1.8e9 + n + 1) for n in range(1200))
    (tmp_path / "log.jsonl").write_bytes(logs.session(long_ids))
    (tmp_path / "more.jsonl").write_bytes(b"".join(logs.lopsided(1.7e9 + n, 10) for n in range(20)))
    with Grpc() as receiver:
        done = push(receiver, tmp_path, "--traces", *(f"--label=l{n}={'x' * 1024}" for n in range(16)))
    assert done.returncode == 0, done.stderr
