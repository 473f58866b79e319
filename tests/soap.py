"""A gateway with its grid endpoints open, a plain SOAP client for it, and a consumer of notifications."""

import base64
import contextlib
import copy
import functools
import getpass
import http.client
import http.server
import ssl
import threading
from xml.sax.saxutils import escape

from cryptography import x509
from lxml import etree

from harness import PATIENCE, SHARED, free_port, until
from pki import Authority

JOB = "http://www.globus.org/namespaces/2004/10/gram/job"
WSRF = "http://docs.oasis-open.org/wsrf/2004/06/wsrf-WS-{}-1.2-draft-01.xsd"
NS = {
    "soap": "http://schemas.xmlsoap.org/soap/envelope/",
    "xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "wsa": "http://schemas.xmlsoap.org/ws/2004/03/addressing",
    "job": JOB,
    "desc": JOB + "/description",
    **{part: f"{JOB}/{part}" for part in ("types", "faults", "exec", "multi")},
    "core": "http://www.globus.org/namespaces/2004/06/core",
    "dlg": "http://www.globus.org/08/2004/delegationService",
    "wsrp": WSRF.format("ResourceProperties"),
    "wsrl": WSRF.format("ResourceLifetime"),
    "wsbf": WSRF.format("BaseFaults"),
    "wsnt": "http://docs.oasis-open.org/wsn/2004/06/wsn-WS-BaseNotification-1.2-draft-01.xsd",
    "wst": "http://schemas.xmlsoap.org/ws/2004/04/trust",
    "wsse": "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd",
    "ce": "http://mds.globus.org/glue/ce/1.1",
    "htcgrid": "urn:htcgrid:ws-gram",
}
DECLARATIONS = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NS.items())
FACTORY = "ManagedJobFactoryService"
XPATH = "http://www.w3.org/TR/1999/REC-xpath-19991116"
XSI_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"
ME = getpass.getuser()


@functools.cache
def original_schema():
    return etree.XMLSchema(etree.parse(str(SHARED / "gt4-schemas/validate/envelope.xsd")))


def check_valid(message):
    """Against GT4's own schemas, if they are there."""
    if not SHARED.is_dir():
        return
    # The aggregator's schema is not among them, so an index entry's content is checked as its base type.
    message = copy.deepcopy(message)
    for content in message.iter("{*}Content"):
        assert content.attrib.pop(XSI_TYPE).endswith(":AggregatorContent")
    original_schema().assertValid(message)


def find(element, path):
    return element.xpath(path, namespaces=NS)


def text(element, path):
    return find(element, f"string({path})")


def local_name(element):
    return etree.QName(element).localname


def envelope(body, header=""):
    return (
        f"<soap:Envelope {DECLARATIONS}><soap:Header>{header}"
        f"</soap:Header><soap:Body>{body}</soap:Body></soap:Envelope>"
    )


def shell(script):
    """The fields of a job that runs it."""
    return f"<executable>/bin/sh</executable><argument>-c</argument><argument>{escape(script)}</argument>"


def staging(element, *pairs):
    transfers = "".join(
        f"<transfer><sourceUrl>{a}</sourceUrl><destinationUrl>{b}</destinationUrl></transfer>"
        for a, b in pairs
    )
    return f"<{element}>{transfers}</{element}>"


def clean_up(*urls):
    return f"<fileCleanUp>{''.join(f'<deletion><file>{url}</file></deletion>' for url in urls)}</fileCleanUp>"


def subscription(url, name="one", more=""):
    return (
        f"<wsnt:Subscribe><wsnt:ConsumerReference><wsa:Address>{url}</wsa:Address><wsa:ReferenceProperties>"
        f"<core:NotificationConsumerKey>{name}</core:NotificationConsumerKey></wsa:ReferenceProperties>"
        f"</wsnt:ConsumerReference><wsnt:TopicExpression>types:state</wsnt:TopicExpression>{more}"
        "</wsnt:Subscribe>"
    )


class Fault(Exception):
    def __init__(self, element):
        self.kind = local_name(find(element, "detail/*")[0])
        self.namespace = etree.QName(find(element, "detail/*")[0]).namespace
        super().__init__(f"{self.kind}: {text(element, 'faultstring')}")


class Resource:
    def __init__(self, client, service, header=""):
        self.client, self.service, self.header = client, service, header

    @classmethod
    def at(cls, client, reference):
        [key] = find(reference, "wsa:ReferenceProperties/*")
        resource = cls(client, text(reference, "wsa:Address").rsplit("/", 1)[1], etree.tostring(key).decode())
        resource.key = key.text
        return resource

    def seen_by(self, client):
        return Resource(client, self.service, self.header)

    def call(self, body, **options):
        return self.client.post(self.service, envelope(body, self.header), **options)

    def properties(self, *names, **options):
        asked = "".join(f"<wsrp:ResourceProperty>{name}</wsrp:ResourceProperty>" for name in names)
        return self.call(
            f"<wsrp:GetMultipleResourceProperties>{asked}</wsrp:GetMultipleResourceProperties>", **options
        )

    def __getitem__(self, name):
        return text(self.call(f"<wsrp:GetResourceProperty>{name}</wsrp:GetResourceProperty>"), ".")

    def query(self, xpath, attributes=f'Dialect="{XPATH}"'):
        expression = f"<wsrp:QueryExpression {attributes}>{escape(xpath)}</wsrp:QueryExpression>"
        return self.call(f"<wsrp:QueryResourceProperties>{expression}</wsrp:QueryResourceProperties>")

    def number(self):
        return self.properties("htcgrid:jobNumber", validate=False)[0].text

    def state(self):
        state, holding = self.properties("types:state", "types:holding")
        return state.text + ("-Hold" if holding.text == "true" else "")

    def ending(self):
        return until(lambda: (state := self.state()) in ("Done", "Failed") and state)

    def await_state(self, state):
        until(lambda: self.state() == state)

    def fault(self):
        assert self.ending() == "Failed"
        [fault] = find(self.properties("faults:fault"), "faults:fault/*")
        return {"kind": local_name(fault), **{local_name(field): field.text for field in fault}}

    def subscribe(self, *arguments, **options):
        return Resource.at(self.client, self.call(subscription(*arguments, **options))[0])

    def release(self):
        self.call("<job:release/>")

    def destroy(self):
        self.call("<wsrl:Destroy/>")

    def end_at(self, time):
        wanted = (
            f"<wsrl:RequestedTerminationTime>{time}</wsrl:RequestedTerminationTime>"
            if time
            else '<wsrl:RequestedTerminationTime xsi:nil="true"/>'
        )
        return self.call(f"<wsrl:SetTerminationTime>{wanted}</wsrl:SetTerminationTime>")

    def is_gone(self):
        try:
            self.properties("wsrl:CurrentTime")
        except Fault as fault:
            assert fault.kind == "ResourceUnknownFault"
            return True
        return False


class Client:
    """Checks every reply against the original schemas."""

    def __init__(self, gram, credential=None, token=None, source="127.0.0.1"):
        self.gram, self.credential, self.source = gram, credential, source
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.tls = ssl.create_default_context(capath=gram.authorities)
        if credential:
            self.file = credential.save(gram.grid.base / f"proxy-{credential.chain[0].serial_number}.pem")
            self.tls.load_cert_chain(self.file)

    def connect(self):
        return http.client.HTTPSConnection(
            "localhost", self.gram.port, context=self.tls, timeout=PATIENCE, source_address=(self.source, 0)
        )

    def request(self, method, path, body=None, connection=None, headers={}):
        with contextlib.nullcontext(connection) if connection else contextlib.closing(self.connect()) as link:
            link.request(
                method, path, body.encode() if isinstance(body, str) else body, {**self.headers, **headers}
            )
            reply = link.getresponse()
            return reply.status, reply.read()

    def post(self, service, message, validate=True, **options):
        status, body = self.request("POST", f"/wsrf/services/{service}", message, **options)
        reply = etree.fromstring(body)
        if validate:
            check_valid(reply)
        [content] = find(reply, "soap:Body/*")
        assert (status != 200) == (local_name(content) == "Fault")
        if status != 200:
            raise Fault(content)
        return content

    def service(self, name):
        return Resource(self, name)

    def create(self, fields, before="", root="job"):
        reply = self.service(FACTORY).call(
            f'<job:createManagedJob>{before}<{root} xmlns="{NS["desc"]}">{fields}'
            f"</{root}></job:createManagedJob>"
        )
        job = Resource.at(self, find(reply, "job:managedJobEndpoint")[0])
        job.subscriptions = [
            Resource.at(self, reference) for reference in find(reply, "job:subscriptionEndpoint")
        ]
        return job

    def token_for_delegation(self, signer=None, **options):
        path = base64.b64decode(self.service("DelegationFactoryService")["dlg:CertificateChain"])
        proxy = (signer or self.credential).proxy(
            **{"public_key": x509.load_der_x509_certificate(path[4:]).public_key(), **options}
        )
        return (
            f"<wsse:BinarySecurityToken>{base64.encodebytes(proxy.pki_path()).decode()}"
            "</wsse:BinarySecurityToken>"
        )

    def delegate(self, *arguments, **options):
        request = (
            f"<wst:RequestSecurityToken>{self.token_for_delegation(*arguments, **options)}"
            "</wst:RequestSecurityToken>"
        )
        credential = Resource.at(self, self.service("DelegationFactoryService").call(request)[0])
        credential.reference = (
            f"<wsa:Address>{self.gram.url}</wsa:Address>"
            f"<wsa:ReferenceProperties>{credential.header}</wsa:ReferenceProperties>"
        )
        return credential


class GramGateway:
    """Ann is mapped to the account that runs the tests, and Bob to another."""

    def __init__(self, grid, slots):
        self.grid, self.work, self.port = grid, grid.work, free_port()
        self.url = f"https://localhost:{self.port}"
        self.security = grid.base / "grid security"
        self.authorities = self.security / "certificates"
        self.ca = Authority().install(self.authorities)
        self.host_file = self.ca.host().save(self.security / "hostkey.pem")
        (self.security / "hostcert.pem").write_bytes(self.host_file.read_bytes())
        self.grid_map = self.security / "grid-mapfile"
        self.grid_map.write_text(f'"/O=Grid/CN=Ann" {ME},spare\n"/O=Grid/CN=Bob" nobody\n')
        self.gram_port = 2119 if grid.prefix else free_port()
        self.slots = slots
        self.start()
        self.ann = self.client_for("Ann")
        self.stranger = Client(self)
        self.env = {
            "X509_CERT_DIR": str(self.authorities),
            "X509_USER_PROXY": str(self.ann.file),
            "HTCGRID_URL": self.url,
        }

    def start(self):
        ports = ["--https-port", self.port, "--gram-port", self.gram_port]
        self.grid.up(self.slots, "--grid", "--grid-security", self.security, *ports)

    def restart(self):
        self.grid.cli("down")
        self.start()

    def client_for(self, name):
        return Client(self, self.ca.issue(name).proxy())

    def create(self, fields, *arguments, **options):
        """As Ann, in the test's directory."""
        return self.ann.create(f"<directory>{self.work}</directory>{fields}", *arguments, **options)

    def ws(self, *arguments, env={}, **options):
        return self.grid.call("htcgrid-ws", *arguments, env={**self.env, **env}, **options)


class Consumer:
    """Keeps the notifications that it takes. It refuses so many `refusals` first."""

    def __init__(self, credential_file=None, authorities=None, address="127.0.0.1", refusals=0, port=0):
        self.messages, self.calls, self.refusals, self.callers = [], 0, refusals, set()
        consumer = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                message = etree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
                is_taken = consumer.calls >= consumer.refusals
                if credential_file:
                    consumer.callers.add(self.connection.getpeercert()["subject"][-1][0][1])
                if is_taken:
                    consumer.messages.append(message)
                consumer.calls += 1
                self.send_response(200 if is_taken else 500)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer((address, port), Handler)
        self.server.handle_error = lambda *_: None
        self.server.socket.listen(128)
        if credential_file:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, capath=authorities)
            tls.verify_mode = ssl.CERT_REQUIRED
            tls.load_cert_chain(credential_file)
            self.server.socket = tls.wrap_socket(
                self.server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = (
            f"{'https' if credential_file else 'http'}://{address}:{self.server.server_port}"
            "/wsrf/services/NotificationConsumerService"
        )
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def states(self, name="one"):
        mine = [
            one
            for one in list(self.messages)
            if text(one, "soap:Header/core:NotificationConsumerKey") == name
        ]
        return [
            text(one, "//types:state") + ("-Hold" if text(one, "//types:holding") == "true" else "")
            for one in mine
        ]

    def await_end(self, name="one"):
        until(lambda: {"Done", "Failed"} & set(self.states(name)))
        return self.states(name)

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        for message in self.messages:
            check_valid(message)
