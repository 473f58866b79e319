"""ARC's REST interface, by plain requests and by ARC's own programs."""

import contextlib
import http.client
import json
import re
import signal
import ssl
from xml.sax.saxutils import escape

from harness import PATIENCE, until

ENDED = ("FINISHED", "FAILED", "KILLED")


def adl(script, inputs=(), outputs=(), application="", resources="", staging=""):
    """A job that runs the script with sh, and has the streams out and err."""
    files = [f"<InputFile><Name>{escape(name)}</Name></InputFile>" for name in inputs]
    files += [f"<OutputFile><Name>{escape(name)}</Name></OutputFile>" for name in outputs]
    return (
        '<ActivityDescription xmlns="http://www.eu-emi.eu/es/2010/12/adl"><Application><Executable>'
        f"<Path>/bin/sh</Path><Argument>-c</Argument><Argument>{escape(script)}</Argument></Executable>"
        f"<Output>out</Output><Error>err</Error>{application}</Application><Resources>{resources}</Resources>"
        f"<DataStaging>{''.join(files)}{staging}</DataStaging></ActivityDescription>"
    )


class Rest:
    """A client that shows a proxy's file, or a token, or nothing."""

    def __init__(self, gateway, proxy=None, token=None, version="1.0"):
        self.port, self.token, self.base = gateway.port, token, f"/arex/rest/{version}"
        self.context = ssl.create_default_context(capath=gateway.authorities)
        if proxy:
            self.context.load_cert_chain(proxy)

    def connect(self):
        return http.client.HTTPSConnection("localhost", self.port, context=self.context, timeout=PATIENCE)

    def request(self, method, path, body=None, **headers):
        """A path without a leading slash is below the interface's own. The reply has its body in `data`."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        with contextlib.closing(self.connect()) as connection:
            body = body.encode() if isinstance(body, str) else body
            connection.request(method, path if path.startswith("/") else f"{self.base}/{path}", body, headers)
            reply = connection.getresponse()
            reply.data = reply.read()
        return reply

    def entries(self, action, body):
        reply = self.request("POST", f"jobs?action={action}", body)
        assert reply.status == 201, reply.data
        return json.loads(reply.data)["job"]

    def act(self, action, *jobs):
        return self.entries(action, json.dumps({"job": [{"id": job} for job in jobs]}))

    def submit(self, description, files={}):
        (entry,) = self.entries("new", description)
        assert entry["status-code"] == "201", entry
        for name, content in files.items():
            assert self.put(entry["id"], name, content).status == 200
        return entry["id"]

    def refusal(self, description):
        (entry,) = self.entries("new", description)
        assert entry["status-code"] == "500" and "id" not in entry
        return entry["reason"]

    def put(self, job, name, content, **headers):
        return self.request("PUT", f"jobs/{job}/session/{name}", content, **headers)

    def get(self, job, name="", **headers):
        return self.request("GET", f"jobs/{job}/session/{name}", **headers)

    def jobs(self):
        return [job["id"] for job in json.loads(self.request("GET", "jobs").data)["job"]]

    def state(self, job):
        return self.act("status", job)[0]["state"]

    def info(self, job):
        return self.act("info", job)[0]["info_document"]["ComputingActivity"]

    def wait(self, job):
        until(lambda: self.state(job) in ENDED)
        return self.info(job)


class ArcClients:
    """Debian's arcsub and its siblings, with a list of jobs of their own."""

    def __init__(self, grid, url, authorities, proxy, name="arc", **variables):
        self.grid, self.url, self.work = grid, url, grid.work / name
        self.work.mkdir()
        self.env = {"HOME": str(self.work), "X509_CERT_DIR": str(authorities), "X509_USER_PROXY": str(proxy)}
        self.env.update(variables)

    def run(self, *command, status=0):
        result = self.grid.call(*command, env=self.env, cwd=self.work, status=None)
        # On a busy machine ARC's commands may abort as they exit, when their own threads still hold a lock.
        has_aborted_at_exit = result.returncode == -signal.SIGABRT and b"g_mutex_clear" in result.stderr
        assert status in (None, result.returncode) or has_aborted_at_exit, result
        return (result.stdout + (result.stderr if status != 0 else b"")).decode()

    def try_submit(self, xrsl, *options):
        """Returns the job's URL, or None."""
        answer = self.run("arcsub", "-C", self.url, "-T", "arcrest", *options, "-e", xrsl, status=None)
        found = re.search(r"Job submitted with jobid: (\S+)", answer)
        return found and found[1]

    def submit(self, xrsl, *options):
        job = self.try_submit(xrsl, *options)
        assert job, self.run(
            "arcsub", "-d", "VERBOSE", "-C", self.url, "-T", "arcrest", "-e", xrsl, status=None
        )
        return job

    def status(self, job):
        lines = re.findall(r"^ (\w[\w ]*): (.*)$", self.run("arcstat", "-l", job, status=None), re.M)
        return dict(lines)

    def wait(self, job, *states):
        return until(lambda: (now := self.status(job)).get("Specific state") in (states or ENDED) and now)

    def get(self, job, *options):
        """Returns the files that it has fetched."""
        self.run("arcget", *options, "-D", "results", job, status=None)
        top = self.work / "results" / job.split("/")[-1]
        return {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()}
