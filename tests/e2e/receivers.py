"""OTLP receivers built on the official Python types. Each gives its replies in turn, and repeats the last."""

import gzip
import http.server
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SILENCE = object()


class Receiver:
    def __init__(self, replies):
        self.replies, self.requests, self.headers, self.closing = list(replies), [], [], threading.Event()

    def receive(self, path, headers, body):
        kind = ExportTraceServiceRequest if "trace" in path else ExportMetricsServiceRequest
        self.requests.append(kind.FromString(body))
        self.headers.append({name.lower(): value for name, value in headers})
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if reply is SILENCE:
            self.closing.wait()
        return reply

    def spans(self):
        traces = [request for request in self.requests if isinstance(request, ExportTraceServiceRequest)]
        return [
            span
            for request in traces
            for each in request.resource_spans
            for scope in each.scope_spans
            for span in scope.spans
        ]

    def __enter__(self):
        return self


class Http(Receiver):
    """A reply is a status, headers and a body."""

    protocol = "http"

    def __init__(self, *replies, pki=None):
        super().__init__(replies or [(200, {}, b"")])
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                reply = receiver.receive(self.path, self.headers.items(), body)
                if reply is not SILENCE:
                    self.send_response(reply[0])
                    for header in {"Content-Length": len(reply[2]), **reply[1]}.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(reply[2])

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if pki:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.pem")
            context.load_cert_chain(pki / "server.pem", pki / "server.key")
            context.verify_mode = ssl.CERT_REQUIRED
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' * bool(pki)}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()


class Grpc(Receiver, grpc.GenericRpcHandler):
    """A reply is a body, or a status code and its message."""

    protocol = "grpc"

    def __init__(self, *replies, pki=None):
        super().__init__(replies or [b""])
        self.server = grpc.server(ThreadPoolExecutor(8), [self])
        if pki:
            key, certificate, authority = ((pki / name).read_bytes() for name in ("server.key", "server.pem", "ca.pem"))
            port = self.server.add_secure_port(
                "127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)], authority, True)
            )
        else:
            port = self.server.add_insecure_port("127.0.0.1:0")
        self.url = f"http{'s' * bool(pki)}://127.0.0.1:{port}"
        self.server.start()

    def service(self, call):
        def export(body, context):
            reply = self.receive(call.method, call.invocation_metadata, body)
            return context.abort(*reply) if isinstance(reply, tuple) else b"" if reply is SILENCE else reply

        return grpc.unary_unary_rpc_method_handler(export)

    def __exit__(self, *_):
        self.closing.set()
        self.server.stop(0).wait()
