"""An upgrade of a working site from the released packages. scripts/check-upgrade runs this."""

import contextlib
import os
import re
from pathlib import Path

from harness import BUILD, GATED, ROOT, is_alive, needs_all
from site_mode import Site

RELEASED = Path(os.environ["HTCGRID_RELEASE_TREE"]) / "build/packages"
ROLES = ("gateway", "dispatcher", "controller")

# The changes that dpkg makes go to layers that vanish with the namespace.
LAYERS = """
cd "$PWD"; mkdir layers; mount -t tmpfs tmpfs layers
for top in etc usr var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
done
cat passwd >/etc/passwd; cat group >/etc/group
"""


class PackagedSite(Site):
    def install(self):
        self.bin = Path("/usr/bin")
        self.machine.run("sh", "-ec", LAYERS)
        self.machine.run("dpkg", "--install", *RELEASED.glob("htcgrid-[cls]*.deb"))


@needs_all
def test_an_upgrade_with_queued_and_running_work_loses_nothing(machine):
    with contextlib.closing(PackagedSite(machine)) as site:
        machine.start_slurm(nodes=2)
        roles = [site.role(name) for name in ROLES]
        site.add("--max-per-user", 1, "--idle", "1h")
        root, ann, bob = site.root, site.ann, site.bob
        ann.put("in", b"x" * 3_000_000)
        ended = ann.submit("--array", "1-3", "--input", "in", "--", "sh", "-c", "echo {}; wc -c < in")
        purged = ann.submit("--", "true")
        ann.cli("wait", ended, purged)
        ann.cli("purge", purged)
        printed = ann.text("cat", ended)
        token = {**ann.remote(), "HTCGRID_TOKEN": ann.text("token", "create").strip()}
        gated = {user: user.submit("--array", "1-6", "--", *GATED) for user in (ann, bob)}
        pids = [user.gated_pid(index) for user in gated for index in range(1, 5)]
        child = ann.submit("--after", gated[ann], "--input", "in", "--", "wc", "-c", "in")
        held = ann.submit("--hold", "--env", "WORD=kept", "--", "printenv", "WORD")
        grid_job = bob.submit_by_soap("<job><executable>/bin/true</executable></job>")
        assert root.json("list")["jobs"] == []

        page = (ROOT / "docs/operating/administration.md").read_text()
        [command] = re.findall(r"```sh\n(apt .*?)```", page, re.S)
        root.call("bash", "-ec", command, cwd=BUILD / "packages", env={"PATH": "/usr/sbin:/usr/bin"})
        # There is no systemd here, which would do this.
        for role in roles:
            role.terminate()
            role.wait()
        for name in ROLES:
            site.role(name)

        assert len(root.json("list")["jobs"]) == 6
        assert ann.text("cat", ended, env=token) == printed
        for user in gated:
            user.gated_pid(1, attempt=2)
        assert not any(map(is_alive, pids))
        ann.cli("release", held)
        for user, job in gated.items():
            user.open_gate()
            user.cli("wait", job)
            assert user.text("cat", job) == "attempt 2\n" * 4 + "attempt 1\n" * 2
        ann.cli("wait", child, held)
        bob.cli("wait", grid_job)
        assert ann.text("cat", child) + ann.text("cat", held) == "3000000 in\nkept\n"
        records = root.json("admin", "accounting")["records"]
        assert (
            sum(one["tasks"] for one in records)
            == sum(one["tasks"] for one in root.json("usage")["usage"])
            == 19
        )
