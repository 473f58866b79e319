"""Has a release write the data that tests/e2e/test_release_data.py opens.

Usage, as root: /usr/bin/python3 -B tests/release_data/make.py BIN_DIRECTORY

It replaces home.tar.xz and site.tar.xz, which were written by the release with schema version 9. Each holds a
dump of the database, the users' and the gateway's files, and in record.json what the release reported. All
the keys in them are made here, for nothing else.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    # The harness reads this as it is imported.
    os.environ["HTCGRID_TEST_BUILD"] = str(Path(sys.argv[1]).resolve().parent)
    sys.path.append(str(Path(__file__).resolve().parent.parent))

from cryptography import x509  # noqa: E402

import gram5  # noqa: E402
import soap  # noqa: E402
from harness import until  # noqa: E402
from installation import BASE, CALLBACK_PORT, CONSUMER_PORT, KINDS, RECORD, isolated, pack  # noqa: E402
from pki import HOUR, Authority, Credential  # noqa: E402
from report import report_of  # noqa: E402
from work import FARM, FILES, GATE, REPEATABLE, SECRET  # noqa: E402

LIFE = 100 * 365 * 24 * HOUR


def make_certificates(installation):
    authority, security = Authority(), installation.security
    key, subject = authority.own.key, authority.own.chain[0].subject
    is_authority = x509.BasicConstraints(True, None)
    authority.own.chain = [Credential([], key).sign(subject, key.public_key(), LIFE, is_authority)]
    authority.install(installation.authorities)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    host = authority.issue("host/localhost", names, life=LIFE)
    for name in ("hostcert.pem", "hostkey.pem"):
        host.save(security / name)
    authority.issue("ann", life=LIFE).save(security / "ann.pem")
    (security / "grid-mapfile").write_text('"/O=Grid/CN=ann" ann\n')


def await_end(user, job):
    """Unlike `htcgrid wait` it fetches no files."""
    until(lambda: user.json("status", job)["ended"])


def submit_ended(ann):
    def ended(*arguments):
        await_end(ann, job := int(ann.text(*arguments)))
        return job

    sort = ["--array", "1-2", "--input", "in/{}", "--", "sort", "-o"]
    jobs = {
        "array": ended("submit", "--array", "1-5,10-30:10%2", "--", "sh", "-c", "echo {}; echo e{} >&2"),
        "commands": ended("submit", "--commands", "commands.txt"),
        "failed": ended("submit", "--array", "1-3", "--retries", 1, "--", "sh", "-c", "[ {} != 2 -o -e go ]"),
        "timed out": ended("submit", "--time", "1s", "--", "sleep", 100),
        "fetched": ended("submit", "--output", "fetched/{}", *sort, "fetched/{}", "in/{}"),
        "unfetched": ended("submit", "--output", "unfetched/{}", *sort, "unfetched/{}", "in/{}"),
        "long": ended("submit", "--", "sh", "-c", r"seq 5000; printf '\377\0'; seq 2000 >&2"),
        "dag": ended("dag", "short.dag"),
        "coupled": ended("couple", "coupled.toml"),
        "cancelled": ann.submit("--hold", "--array", "1-1000", "--", "true"),
    }
    jobs["orphan"] = ended("submit", "--after", jobs["failed"], "--", "echo", "revived")
    ann.cli("wait", jobs["fetched"])
    ann.cli("cancel", jobs["cancelled"])
    return jobs


def submit_unfinished(ann):
    jobs = {name: int(ann.text(*arguments)) for name, arguments in REPEATABLE.items()}
    await_end(ann, jobs["keyed"])
    script = f"[ {{}} -le 2 ] || {GATE}; echo {{}} $TOKEN"
    jobs["running"] = ann.submit("--array", "1-6%2", "--env", f"TOKEN={SECRET}", "--", "sh", "-c", script)
    jobs["waiting"] = ann.submit("--after", jobs["running"], "--", "printenv", "TOKEN", env={"TOKEN": SECRET})
    jobs["held coupled"] = int(ann.text("couple", "--hold", "coupled.toml"))
    jobs["running dag"] = int(ann.text("dag", "long.dag"))
    until(lambda: ann.counts(jobs["running"]) == {"done": 2, "running": 2, "ready": 2})
    jobs["child"] = jobs["running dag"] + 1
    until(lambda: ann.cli("status", jobs["child"], status=None).returncode == 0)
    ann.await_running(jobs["child"], 2)
    return jobs


def start_farm(ann):
    farm = ann.start("htcgrid", *FARM)
    status = ann.work / "farm.json"
    until(lambda: status.exists() and json.loads(status.read_text())["counts"]["done"] == 3)
    until(lambda: json.loads(status.read_text())["records"] == 20)
    farm.kill()


def start_campaign(ann):
    job = int(ann.text("campaign", "model.toml"))
    until(lambda: (ann.work / "model.campaign/latest").exists())
    until(lambda: len(ann.json("campaign", "model.toml", "--status")["legs"]) == 2)
    return job


def submit_by_ws_gram(installation):
    client, work = soap.Client(installation, installation.credential().proxy(LIFE)), installation.work
    consumer = soap.Consumer(port=CONSUMER_PORT)
    delegated = f"<jobCredentialEndpoint>{client.delegate(life=LIFE).reference}</jobCredentialEndpoint>"
    show_proxy = "openssl x509 -noout -subject -in $X509_USER_PROXY"
    jobs = {}
    for name, gate in (("ended", "true"), ("running", GATE)):
        script = f"{gate}; sort ws.{name}.in > ws.{name}.out; {show_proxy}"
        result = f"file://{work}/ws.{name}.result"
        fields = (
            f"<directory>{work}</directory>{soap.shell(script)}{delegated}"
            + soap.staging("fileStageIn", (f"file://{work}/in/1", f"file://{work}/ws.{name}.in"))
            + soap.staging("fileStageOut", (f"file://{work}/ws.{name}.out", result))
            + soap.clean_up(f"file://{work}/ws.{name}.in")
        )
        job = client.create(fields, soap.subscription(consumer.url, name))
        until(lambda: ("Done" if name == "ended" else "Active") in consumer.states(name))
        jobs[name] = {"service": job.service, "header": job.header, "number": int(job.number())}
    return jobs


def submit_by_gram5(installation):
    client, work = gram5.Client(installation, installation.credential().proxy(LIFE)), installation.work
    listener = gram5.Listener(client.file, CALLBACK_PORT)
    contacts = {}
    for name, gate in (("ended", "true"), ("running", GATE)):
        listener.heard.clear()
        rsl = f"""&(executable=/bin/sh)(arguments=-c "{gate}; sort gram5.{name}.in | tee gram5.{name}.out")
            (stdout="{listener.url}/dev/stdout")
            (file_stage_in=("file://{work}/in/2" gram5.{name}.in))
            (file_stage_out=(gram5.{name}.out "file://{work}/gram5.{name}.result"))"""
        contacts[name] = client.submit(" ".join(rsl.split()), listener, life=LIFE)
        until(lambda: (gram5.DONE if name == "ended" else gram5.ACTIVE) in listener.states())
    return contacts


def write(kind):
    installation = kind(make_certificates)
    installation.start()
    ann, admin = installation.ann, installation.admin
    variable = "SLURM_CONF=" + installation.machine.variables()["SLURM_CONF"]
    options = ["--scheduler", "slurm", "--env", variable, "--poll", "1s", "--idle", "20s"]
    admin.cli("site", "add", "rig", *options, *(["--address", "127.0.0.1"] if admin is ann else []))
    ann.write(FILES)
    installation.give("ann", ann.work)

    record = {"jobs": {**submit_ended(ann), **submit_unfinished(ann)}}
    record["ws"], record["gram5"] = submit_by_ws_gram(installation), submit_by_gram5(installation)
    start_farm(ann)
    if bob := installation.users.get("bob"):
        await_end(bob, bob.submit("--key", "first", "--", "id", "-un"))
        record["jobs"]["bob's"] = bob.submit("--hold", "--", "id", "-un")
    else:
        record["jobs"]["campaign"] = start_campaign(ann)
    record["token"] = ann.text("token", "create", "--name", "laptop").strip()
    revoked = ann.json("token", "create", "--name", "lost")
    ann.cli("token", "revoke", revoked["id"])
    record["revoked token"] = revoked["token"]
    record["tokens"], record["sites"] = ann.json("token", "list"), admin.json("site", "list")["sites"]
    record["usage"] = ann.json("usage")["usage"]

    # The dump comes first, because the reports fetch the jobs' files.
    installation.dump()
    record["lists"] = {name: user.json("list")["jobs"] for name, user in installation.users.items()}
    newest = max(job["id"] for jobs in record["lists"].values() for job in jobs)
    record["reports"] = {
        name: [report for job in range(1, newest + 1) if (report := report_of(user, job))]
        for name, user in installation.users.items()
    }
    RECORD.write_text(json.dumps(record, indent=1))
    for proxy in (*BASE.glob("ann/proxy-*.pem"), *BASE.glob("ann/gram-*.pem")):
        proxy.unlink()
    pack(installation)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        write(KINDS[name])
    if len(sys.argv) == 2:
        for name in KINDS:
            subprocess.run(isolated(sys.executable, "-B", __file__, sys.argv[1], name), check=True)
