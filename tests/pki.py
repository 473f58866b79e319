"""Grid certificates, good and bad, made apart from htcgrid's own code."""

import datetime
import functools
import ipaddress
import itertools
import subprocess
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import NameOID

PEM = serialization.Encoding.PEM
FIELDS = {"O": NameOID.ORGANIZATION_NAME, "CN": NameOID.COMMON_NAME, "E": NameOID.EMAIL_ADDRESS}
PROXY_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
# The encoded object identifiers of a proxy's policy language.
LANGUAGES = {
    "full": "2b06010505071501",
    "independent": "2b06010505071502",
    "limited": "2b060104019b5001010109",
}
HOUR = datetime.timedelta(hours=1)
OPTIONAL_EXTENSIONS = (x509.SubjectAlternativeName, x509.SubjectKeyIdentifier)
serials = itertools.count(1000)


def der(tag, content):
    size = len(content)
    return bytes([tag]) + (bytes([size]) if size < 128 else b"\x82" + size.to_bytes(2, "big")) + content


@functools.cache
def key_for(purpose):
    return rsa.generate_private_key(65537, 2048)


def name_of(*parts):
    return x509.Name([x509.NameAttribute(FIELDS[field], value) for field, value in parts])


@dataclass
class Credential:
    chain: list
    key: object

    def sign(self, subject, public_key, life, *extensions):
        now = datetime.datetime.utcnow()
        issuer = self.chain[0].subject if self.chain else subject
        draft = x509.CertificateBuilder(
            issuer, subject, public_key, next(serials), now - 9 * HOUR, now + life
        )
        for extension in extensions:
            draft = draft.add_extension(extension, not isinstance(extension, OPTIONAL_EXTENSIONS))
        return draft.sign(self.key, hashes.SHA256())

    def proxy(self, life=HOUR, rights="full", public_key=None, may_sign=True):
        subject = x509.Name([*self.chain[0].subject, *name_of(("CN", str(next(serials))))])
        policy = der(0x30, der(0x06, bytes.fromhex(LANGUAGES[rights])))
        info = x509.UnrecognizedExtension(
            PROXY_INFO, der(0x30, (b"" if may_sign else der(0x02, b"\0")) + policy)
        )
        key = key_for("proxy")
        return Credential([self.sign(subject, public_key or key.public_key(), life, info), *self.chain], key)

    def pki_path(self):
        return der(
            0x30, b"".join(link.public_bytes(serialization.Encoding.DER) for link in reversed(self.chain))
        )

    def save(self, path):
        key = self.key.private_bytes(
            PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        certificates = [link.public_bytes(PEM) for link in self.chain]
        path.touch(0o600)
        path.write_bytes(b"".join([certificates[0], key, *certificates[1:]]))
        return path


class Authority:
    def __init__(self, name="Test CA", parent=None):
        key = key_for(name)
        signer = parent.own if parent else Credential([], key)
        subject = name_of(("O", "Grid"), ("CN", name))
        self.name = name
        self.own = Credential(
            [signer.sign(subject, key.public_key(), 99 * HOUR, x509.BasicConstraints(True, None))], key
        )

    def install(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        pem = self.own.chain[0].public_bytes(PEM)
        digest = subprocess.run(
            ["openssl", "x509", "-noout", "-subject_hash"], input=pem, capture_output=True
        )
        self.stem = directory / digest.stdout.decode().strip()
        self.stem.with_suffix(".0").write_bytes(pem)
        self.stem.with_suffix(".signing_policy").write_text(
            f"access_id_CA X509 '/O=Grid/CN={self.name}'\npos_rights globus CA:sign\n"
            "cond_subjects globus '\"/O=Grid/*\"'\n"
        )
        return self

    def issue(self, name, *extensions, organisation="Grid", life=9 * HOUR):
        key = key_for("holder")
        subject = name_of(("O", organisation), ("CN", name))
        return Credential([self.own.sign(subject, key.public_key(), life, *extensions)], key)

    def host(self):
        names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        return self.issue("host/localhost", x509.SubjectAlternativeName(names))

    def issue_for_voms(self, name="voms.example"):
        """voms-proxy-fake wants these extensions, of a server and of a user."""
        identifier = x509.SubjectKeyIdentifier.from_public_key(key_for("holder").public_key())
        return self.issue(name, identifier, x509.KeyUsage(True, False, True, *[False] * 6))

    def revoke(self, *credentials, life=HOUR):
        now = datetime.datetime.utcnow()
        revoked = [
            x509.RevokedCertificateBuilder(one.chain[-1].serial_number, now - HOUR).build()
            for one in credentials
        ]
        draft = x509.CertificateRevocationListBuilder(
            self.own.chain[0].subject, now - 9 * HOUR, now + life, [], revoked
        )
        self.stem.with_suffix(".r0").write_bytes(draft.sign(self.own.key, hashes.SHA256()).public_bytes(PEM))


def trust_voms_server(security, organisation, server):
    names = [server.chain[0].subject, server.chain[0].issuer]
    directory = security / "vomsdir" / organisation
    directory.mkdir(parents=True)
    (directory / "localhost.lsc").write_text(
        "".join("/" + "/".join(part.rfc4514_string() for part in name) + "\n" for name in names)
    )


def fake_voms_proxy(file, user, server, authorities, roles, *options):
    """The organisation is that of the first role."""
    own, signer = user.save(file.with_suffix(".user")), server.save(file.with_suffix(".server"))
    words = [
        "-cert",
        own,
        "-key",
        own,
        "-hostcert",
        signer,
        "-hostkey",
        signer,
        "-certdir",
        authorities,
        "-out",
        file,
    ]
    words += [
        "-voms",
        roles[0].split("/")[1],
        "-uri",
        "localhost:15000",
        "-rfc",
        "-newformat",
        "-hours",
        2,
        *options,
    ]
    for role in roles:
        words += ["-fqan", role]
    subprocess.run(["voms-proxy-fake", "-q", *map(str, words)], check=True)
    return file
