"""A GRAM5 client that can say what Globus's commands never do. Like JGlobus, it sends bare records."""

import http.server
import re
import socket
import ssl
import threading

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from harness import PATIENCE, until

ALL_STATES = 0xFFFFF
PENDING, ACTIVE, FAILED, DONE, SUSPENDED, UNSUBMITTED, STAGE_IN, STAGE_OUT = (1 << bit for bit in range(8))


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def fields_in(body):
    pairs = re.findall(r'^([\w-]+): (?:"(.*)"|(.*))\r$', body.decode(), re.M)
    return {name: int(plain) if plain.isdigit() else plain or text for name, text, plain in pairs}


def frame(target, body):
    head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-globus-gram\r\n"
    return f"{head}Content-Length: {len(body.encode())}\r\n\r\n{body}".encode()


class Client:
    def __init__(self, gram, credential=None, version=ssl.TLSVersion.TLSv1_2):
        self.gram, self.credential = gram, credential or gram.ca.issue("Ann").proxy()
        self.file = self.credential.save(gram.grid.base / f"gram-{id(self)}.pem")
        self.tls = ssl.create_default_context(capath=gram.authorities)
        self.tls.minimum_version = self.tls.maximum_version = version
        self.tls.load_cert_chain(self.file)

    def connect(self):
        plain = socket.create_connection(("127.0.0.1", self.gram.gram_port), PATIENCE)
        return self.tls.wrap_socket(plain, server_hostname="localhost")

    def sign(self, request, signer=None, **options):
        key = x509.load_der_x509_csr(request).public_key()
        return (signer or self.credential).proxy(public_key=key, **{"rights": "limited", **options})

    def to_gatekeeper(self, body, target="/jobmanager", **options):
        with self.connect() as connection:
            connection.sendall(b"D")
            proxy = self.sign(connection.recv(), **options).chain[0].public_bytes(Encoding.DER)
            connection.sendall(proxy + frame(target, body))
            return fields_in(connection.recv(16384))

    def try_submit(self, rsl, listener=None, mask=ALL_STATES, **options):
        callback = f"job-state-mask: {mask}\r\ncallback-url: {listener.url}/\r\n" if listener else ""
        return self.to_gatekeeper(f"protocol-version: 2\r\n{callback}rsl: {quoted(rsl)}\r\n\r\n", **options)

    def submit(self, rsl, *arguments, status=0, **options):
        reply = self.try_submit(
            rsl.replace("&", f'&(directory="{self.gram.work}")', "restart" not in rsl), *arguments, **options
        )
        assert reply["status"] == status, reply
        return reply["job-manager-url"]

    def exchange(self, request):
        with self.connect() as connection:
            connection.sendall(request)
            return connection.recv(16384)

    def ask(self, contact, query):
        """The job's state, the request's failure and the job's."""
        reply = fields_in(self.exchange(frame(contact, f"protocol-version: 2\r\n{quoted(query)}\r\n")))
        return reply["status"], reply["failure-code"], reply["job-failure-code"]

    def await_state(self, contact, state):
        until(lambda: self.ask(contact, "status")[0] == state)


class Listener(http.server.ThreadingHTTPServer):
    """A client's server for callbacks and output. It notes all that comes, in order."""

    def __init__(self, file, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(file)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://localhost:{self.server_port}"
        self.heard, self.refuses_output = [], False
        self.answers_output = threading.Event()
        self.answers_output.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def callbacks(self):
        return [fields_in(body) for path, body in self.heard if path == "/"]

    def states(self):
        return [callback["status"] for callback in self.callbacks()]

    def last_callback(self):
        until(lambda: {DONE, FAILED} & set(self.states()))
        return self.callbacks()[-1]

    def output(self, stream="stdout"):
        return b"".join(body for path, body in self.heard if path == f"/dev/{stream}")

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_refused = self.server.refuses_output and self.command == "PUT"
        if not is_refused:
            self.server.heard.append((self.path, body))
        if self.command == "PUT":
            self.server.answers_output.wait()
        self.send_response(500 if is_refused else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_PUT = do_POST

    def log_message(self, *arguments):
        pass
