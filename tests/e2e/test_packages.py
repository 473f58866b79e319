"""What CPack makes. scripts/check-install goes on to a fresh Debian with systemd, and tries the archive."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BIN, BUILD, SANITIZER, needs_all, until
from schedulers import StandIn

pytestmark = pytest.mark.skipif(bool(SANITIZER), reason="packages are not made from such a build")

STATIC = BIN / "htcgrid-launcher-static"


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def pack(generator, directory):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", directory)
    shutil.rmtree(directory / "_CPack_Packages")
    return sorted(directory.iterdir())


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def make_root(root, *programs):
    """With those programs of the machine, and their libraries."""
    for program in programs:
        for file in (program, *re.findall(r"/\S+", output_of("ldd", program))):
            (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / file[1:])
    for directory in ("proc", "dev", "etc", "tmp"):
        (root / directory).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    mounts = 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec /usr/sbin/chroot "$0" "$@"'
    return ["unshare", "--mount", "sh", "-ec", mounts, root]


@pytest.mark.slow
def test_the_debian_packages_hold_all_that_is_installed_and_name_their_needs(tmp_path):
    debs = {deb.name.split("_")[0].removeprefix("htcgrid-"): deb for deb in pack("DEB", tmp_path / "debs")}
    assert list(debs) == ["client", "dev", "launcher", "server"]
    for name, deb in debs.items():
        output_of("dpkg-deb", "--extract", deb, tmp_path / name)
        assert "gSOAP" in (tmp_path / name / f"usr/share/doc/htcgrid-{name}/copyright").read_text()
    needs = {name: output_of("dpkg-deb", "--field", deb, "Depends") for name, deb in debs.items()}
    assert "libcurl4" in needs["client"] and "libpq" not in needs["client"] + needs["launcher"]
    assert all(need in needs["server"] for need in ("libpq5", "htcgrid-client (=", "htcgrid-launcher (="))
    assert "libfmt-dev" in needs["dev"] and "gsoap" not in needs["launcher"]
    assert files_under(tmp_path / "server/usr/bin") == {"htcgridd", "htcgrid-seg", "htcgrid-verify"}

    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    packed = [Path(file).name.removesuffix(".gz") for name in debs for file in files_under(tmp_path / name)]
    assert {Path(file).name for file in files_under(tmp_path / "prefix")} <= set(packed)


# dpkg works on the machine's own files, but its changes go to layers that vanish with the namespace.
LIFE_CYCLE = """
mount -t tmpfs tmpfs layers; mount -t tmpfs tmpfs /run
for top in etc usr var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
done
install() { dpkg --no-triggers --install debs/*.deb >&2; stat -c '%U:%G %a' /usr/bin/htcgrid-switch; }
install
stat -c '%U %a' /var/lib/htcgrid; getent group htcgrid-users | cut -d: -f1
find /etc/systemd -name 'htcgrid*'
systemd-analyze verify --man=no /usr/lib/systemd/system/htcgrid-*.service 2>&1 | { ! grep htcgrid; }
echo '# mine' >>/etc/htcgrid/htcgrid.toml
install
tail -n 1 /etc/htcgrid/htcgrid.toml
mkdir -p /var/lib/htcgrid/secrets /var/lib/htcgrid/.htcgrid-batch/1
dpkg --no-triggers --purge htcgrid-{client,dev,launcher,server} >&2
find layers -mindepth 2 -name '*htcgrid*' ! -type c
! dpkg-statoverride --list /usr/bin/htcgrid-switch
"""


@needs_all
def test_the_debian_packages_install_upgrade_and_purge(tmp_path):
    pack("DEB", tmp_path / "debs")
    (tmp_path / "layers").mkdir()
    told = output_of("unshare", "--mount", "--net", "bash", "-ec", LIFE_CYCLE, cwd=tmp_path)
    assert told == "root:htcgrid 4750\nhtcgrid 700\nhtcgrid-users\nroot:htcgrid 4750\n# mine\n"


def test_a_site_is_told_to_use_the_static_launcher(grid):
    assert "INTERP" not in output_of("readelf", "--program-headers", STATIC)
    StandIn(grid).add("--env", f"HTCGRID_LAUNCHER={STATIC}")
    assert grid.text("run", "--", "sh", "-c", "readlink /proc/$PPID/exe") == f"{STATIC.resolve()}\n"


def run_in_root(grid, root, enter, host, *command):
    inside = root / STATIC.relative_to("/")
    inside.parent.mkdir(parents=True)
    shutil.copy(STATIC, inside)
    port = grid.dispatcher()[1].split(":")[1]
    shutil.copy(grid.ticket("--dispatcher", f"{host}:{port}"), root / "ticket")
    launcher = grid.start(*enter, STATIC, "/ticket")
    until(lambda: launcher.poll() is not None or grid.json("info")["slots"]["total"])
    assert launcher.poll() is None
    return grid.text("run", "--clean-env", "--cwd", "/", "--", *command)


@needs_all
def test_the_static_launcher_runs_a_task_in_an_empty_root(make_grid, tmp_path):
    enter = make_root(tmp_path)
    told = run_in_root(make_grid().up(0), tmp_path, enter, "127.0.0.1", STATIC, "--version")
    assert told.startswith("htcgrid-launcher ")


# It stands for a node whose accounts and hosts come from a directory service.
GETENT = """#!/bin/sh
case "$1 $3" in
"passwd 0") echo "remote:x:0:0::/tmp:/bin/sh" ;;
"ahosts head1") echo "127.0.0.1       STREAM head1" ;;
esac
"""


@needs_all
def test_the_static_launcher_asks_the_node_for_accounts_and_hosts(machine, make_grid, tmp_path):
    enter = make_root(tmp_path, "/bin/sh", "/usr/bin/env", "/usr/bin/timeout")
    (tmp_path / "etc/nsswitch.conf").write_text("passwd: sss\nhosts: myhostname\n")
    (tmp_path / "usr/bin/getent").write_text(GETENT)
    (tmp_path / "usr/bin/getent").chmod(0o755)
    grid = make_grid()
    grid.prefix = machine.enter  # So that the question to DNS stays in a network of our own.
    told = run_in_root(grid.up(0), tmp_path, enter, "head1", "/bin/sh", "-c", "echo $USER $HOME")
    assert told == "remote /tmp\n"
