"""An issuer of grid tokens on loopback. It signs them apart from htcgrid's own code."""

import base64
import json
import ssl
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

from harness import free_port

ALL_SCOPES = "compute.read compute.create compute.modify compute.cancel"


def encoded(value):
    if isinstance(value, int):
        value = value.to_bytes(max(32 if value > 2**32 else 0, (value.bit_length() + 7) // 8), "big")
    if isinstance(value, dict):
        value = json.dumps(value).encode()
    return base64.urlsafe_b64encode(value).rstrip(b"=").decode()


class SigningKey:
    def __init__(self, algorithm="ES256"):
        self.id, self.algorithm = uuid.uuid4().hex, algorithm
        is_rsa = algorithm == "RS256"
        self.key = (
            rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())
        )

    def public(self):
        numbers = self.key.public_key().public_numbers()
        if self.algorithm == "RS256":
            return {"kid": self.id, "kty": "RSA", "n": encoded(numbers.n), "e": encoded(numbers.e)}
        return {"kid": self.id, "kty": "EC", "crv": "P-256", "x": encoded(numbers.x), "y": encoded(numbers.y)}

    def sign(self, text):
        if self.algorithm == "RS256":
            return self.key.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256())
        pair = utils.decode_dss_signature(self.key.sign(text.encode(), ec.ECDSA(hashes.SHA256())))
        return b"".join(number.to_bytes(32, "big") for number in pair)


class Issuer:
    def __init__(self):
        self.port = free_port()
        self.url = f"https://localhost:{self.port}/"
        self.keys = [SigningKey("RS256")]
        self.requests = []
        self.server = None
        self.audience = None

    def start(self, host_file):
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.requests.append(self.path)
                documents = {
                    "/.well-known/openid-configuration": {
                        "issuer": issuer.url,
                        "jwks_uri": issuer.url + "keys",
                    },
                    "/keys": {"keys": [key.public() for key in issuer.keys]},
                }
                body = json.dumps(documents.get(self.path)).encode()
                self.send_response(200 if self.path in documents else 404)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(host_file)
        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
        self.server = None

    def token(self, subject="ann", scope=ALL_SCOPES, life=3600, key=None, header={}, **claims):
        """A claim of None is left out."""
        key, now = key or self.keys[-1], int(time.time())
        claims = {
            "wlcg.ver": "1.0",
            "iss": self.url,
            "sub": subject,
            "aud": self.audience,
            "scope": scope,
            "iat": now - 60,
            "nbf": now - 60,
            "exp": now + life,
            "jti": uuid.uuid4().hex,
            **claims,
        }
        claims = {name: value for name, value in claims.items() if value is not None}
        text = encoded({"alg": key.algorithm, "kid": key.id, **header}) + "." + encoded(claims)
        return f"{text}.{encoded(key.sign(text))}"
