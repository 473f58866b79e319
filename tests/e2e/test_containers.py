"""Tasks under the real Apptainer and Podman, as an ordinary user, in an image that is made here."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from harness import is_alive, needs_all, until

RUNTIMES = {
    "apptainer": Path("/var/cache/htcgrid-apptainer/bin/apptainer"),
    "podman": Path("/usr/bin/podman"),
}
MAKE_IMAGE = """
mkdir -p image/bin image/etc image/tmp image/proc image/sys image/dev image/opt
cp /bin/busybox image/bin/
for name in $(/bin/busybox --list); do [ -e image/bin/$name ] || ln -s busybox image/bin/$name; done
cp --parents /bin/bash $(ldd /bin/bash | grep -o '/[^ ]*') image/
echo inside > image/etc/marker && touch image/etc/passwd image/etc/group
tar --owner=0 --group=0 -C image -cf root.tar .
podman import --quiet --change "ENV PATH=/opt/tool:/bin" --change "ENV A=image" --change "ENV B=image" \
    root.tar localhost/made:1
podman save --quiet --output image.tar localhost/made:1
"""


@pytest.fixture(params=RUNTIMES)
def grid(request, make_grid):
    """The first runtime on the PATH is the real one, behind a script that notes its calls."""
    real = RUNTIMES[request.param]
    if not real.exists():
        pytest.skip(f"{request.param} is not installed")
    grid = make_grid(user="nobody")
    grid.runtime = request.param
    grid.write({f"bin/{grid.runtime}": f'#!/bin/sh\necho "$*" >> {grid.work}/calls\nexec {real} "$@"\n'})
    grid.env["XDG_RUNTIME_DIR"] = str(grid.base / "run")
    grid.call("mkdir", "-m700", grid.base / "run")
    grid.env["PATH"] = f"{grid.work}/bin:{grid.env['PATH']}:{real.parent}"
    grid.call("sh", "-ec", MAKE_IMAGE)
    yield grid.up(2, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    grid.cli("down")
    grid.call("podman", "system", "migrate")  # This ends the process that holds Podman's namespace.


def write(grid, files):
    grid.write(files)
    subprocess.run(
        ["chown", "-R", "nobody", *{name.split("/")[0] for name in files}], cwd=grid.work, check=True
    )


def run(grid, *options, **more):
    return grid.text("run", *options, **more)


@needs_all
def test_a_task_has_its_directory_files_variables_and_status(grid):
    write(grid, {'odd, "name"/here': "mine\n", "data/x": "mounted\n", "sent": "sent\n"})
    script = 'cat /etc/marker here /opt/x -; echo "$A|$B|$PYTHONPATH|$HTCGRID_CPUS"; echo new > made; exit 3'
    options = ["--container=../image", "--container-mount=../data:/opt:ro", "--env=A=$(id) 'a'", "--stdin=-"]
    shown = run(
        grid,
        *options,
        *("--", "sh", "-c", script),
        cwd=grid.work / 'odd, "name"',
        env={"B": "inherited", "PYTHONPATH": "/of/the/host"},
        input=b"piped\n",
        status=None,
    )
    assert shown == "inside\nmine\nmounted\npiped\n$(id) 'a'|inherited||1\n"
    assert grid.tasks(1)[0]["exit_code"] == 3
    assert (grid.work / 'odd, "name"/made').owner() == "nobody"
    run(
        grid,
        "--container=image",
        "--input=sent",
        "--output=copy",
        "--",
        "sh",
        "-c",
        "cat sent /etc/marker > copy",
    )
    assert grid.read("copy") == "sent\ninside\n"
    assert run(grid, "--container=image", "--shell", "cat /etc/marker | tr a-z A-Z") == "INSIDE\n"
    run(grid, "--container=image", "--", "touch", "/etc/lost", status=1)


@needs_all
def test_a_node_fetches_an_image_once_and_its_variables_count(grid):
    job = grid.submit("--container=image.tar", "--array=1-4", "--", "cat", "/etc/marker")
    grid.cli("wait", job)
    assert grid.text("cat", job) == "inside\n" * 4
    assert sum(" build " in call or call.startswith("pull") for call in grid.read("calls").splitlines()) == 1
    script = "echo ${PATH%%:*} $A $B $C"
    inherited = dict.fromkeys("ABC", "inherited")
    shown = run(grid, "--container=image.tar", "--env=B=given", "--", "sh", "-c", script, env=inherited)
    assert shown == "/opt/tool image given inherited\n"
    write(grid, {"broken.tar": "no image"})
    broken = grid.submit("--container=broken.tar", "--", "touch", "on-the-host")
    grid.cli("wait", broken, status=1)
    assert "cannot get the image" in grid.text("why", broken) and not (grid.work / "on-the-host").exists()


@needs_all
def test_limits_and_cancellation_reach_into_the_container(grid):
    hog = "x=$(head -c 600000000 /dev/zero | tr '\\0' a); sleep 600"
    too_big = grid.submit("--container=image", "--memory=250M", "--", "sh", "-c", hog)
    too_slow = grid.submit("--container=image", "--time=3s", "--", "sleep", "600")
    grid.cli("wait", too_big, too_slow, status=1)
    assert grid.reasons(too_big) + grid.reasons(too_slow) == [["out_of_memory"], ["time_limit"]]

    script = "trap 'touch warned' TERM; setsid sleep 600 & echo $! > .pid; mv .pid pid.1.1; wait"
    job = grid.submit("--container=image", "--", "sh", "-c", script)
    pid = grid.gated_pid()
    assert psutil.Process(pid).username() == "nobody"
    grid.cli("cancel", job)
    until(lambda: not is_alive(pid) and (grid.work / "warned").exists())
    until(lambda: grid.call("podman", "ps", "--all", "--quiet").stdout == b"")


@needs_all
def test_a_task_with_a_gpu_asks_its_runtime_for_devices(grid):
    grid.cli("run", "--container=image", "--gpus=1", "--", "true", status=None)
    assert ("--nv" if grid.runtime == "apptainer" else "--device=nvidia.com/gpu=all") in grid.read("calls")


@needs_all
def test_scripts_and_submit_files_name_containers(grid):
    write(
        grid,
        {
            "job.sh": f"#!/bin/sh\n#SBATCH --container-image={grid.work}/image\n"
            "#SBATCH -o slurm.out\ncat /etc/marker\n",
            "show": "#!/bin/sh\ncat /etc/marker\n",
            "job.sub": "universe = container\ncontainer_image = image\nexecutable = show\n"
            "getenv = true\noutput = condor.out\nqueue\n",
            "one.dag": "JOB A job.sub\n",
        },
    )
    for name, output in (("job.sh", "slurm.out"), ("job.sub", "condor.out")):
        grid.cli("wait", grid.submit("--file", name))
        assert grid.read(output) == "inside\n"
    os.unlink(grid.work / "condor.out")
    grid.cli("wait", grid.text("dag", "one.dag").strip())
    assert grid.read("condor.out") == "inside\n"


def test_without_a_runtime_nothing_runs_on_the_host(make_grid):
    grid = make_grid()
    grid.write({"image/etc/marker": ""})
    (grid.work / "bin").mkdir()
    for program in ("sh", "touch"):
        (grid.work / "bin" / program).symlink_to(shutil.which(program))
    grid.env["PATH"] = f"{grid.bin}:{grid.work}/bin"
    grid.cli("up", "--slots=1")
    assert "neither Apptainer nor Podman" in grid.refusal(
        "submit", "--container=image", "--", "touch", "made"
    )
    job = {
        "command": ["touch", "made"],
        "directory": str(grid.work),
        "environment": [f"PATH={grid.work}/bin"],
    }
    job["container"] = {"image": f"{grid.work}/image"}
    assert "neither Apptainer nor Podman" in grid.api("POST", "/v1/jobs", job)[1]["error"]

    # The node may lack what the gateway had.
    grid.write({"bin/podman": "#!/bin/sh\n"})
    held = grid.submit("--hold", "--container=image", "--", "touch", "made")
    os.unlink(grid.work / "bin/podman")
    grid.cli("release", held)
    grid.cli("wait", held, status=1)
    assert grid.reasons(held) == [["could_not_start"]] and not (grid.work / "made").exists()
