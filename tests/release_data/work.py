"""The work that the stored data holds. Tasks that were running wait for the file `go` in Ann's home."""

from installation import BASE

SECRET = "only-a-test-secret"
GATE = f"until [ -e {BASE}/ann/go ]; do sleep 0.2; done"
NUMBERS = "".join(f"{number}\n" for number in range(1, 41))

# Each is the arguments of `htcgrid`, and has a key.
REPEATABLE = {
    "keyed": ["submit", "--key", "first", "--env", f"TOKEN={SECRET}", "--", "sh", "-c", "echo ${#TOKEN}"],
    "keyed lines": ["submit", "--key", "second", "--hold", "--each-line", "words.txt", "--", "echo", "word"],
    "keyed script": ["submit", "--key", "third", "--hold", "--file", "script.sh"],
    "keyed dag": ["dag", "--key", "fourth", "--hold", "--env", f"TOKEN={SECRET}", "secret.dag"],
    "keyed files": "submit --key fifth --hold --input in/1 --output copy cp in/1 copy".split(),
}
FARM = "farm -i numbers.txt -o squares.txt --records 10 --status farm.json ./square".split()

COMPONENT = """[component.{name}]
program = "sh"
arguments = ["-c", "echo $HTCGRID_COMPONENT with $HTCGRID_PEERS | tee {name}.txt"]
site = "rig"
outputs = ["{name}.txt"]
"""

FILES = {
    "in/1": "b\na\n",
    "in/2": "d\nc\n",
    "words.txt": "one\ntwo words\n",
    "commands.txt": "echo a | tr a b\necho c\n",
    "numbers.txt": NUMBERS,
    "script.sh": "#!/bin/bash\n#SBATCH --job-name=script\n#SBATCH --output=script.out\necho from a script\n",
    "gated": f"#!/bin/sh\n{GATE}\necho $1\n",
    # The third shard waits, so the fourth has a result that is not in the output yet.
    "square": f"""#!/bin/sh
        shard=$(cat)
        case $shard in 21*) {GATE} ;; esac
        echo "$shard" | awk '{{ print $1 * $1 }}'\n""",
    "echo.sub": "executable = /bin/echo\narguments = $(JOB)\nqueue\n",
    "several.sub": "executable = gated\narguments = process$(Process)\n"
    "output = several.$(Process)\nqueue 2\n",
    "short.sub": "executable = /bin/echo\narguments = process$(Process)\nqueue 2\n",
    "own.sub": f'executable = /usr/bin/printenv\narguments = OWN\nenvironment = "OWN={SECRET}"\nqueue\n',
    "inherited.sub": "executable = /usr/bin/printenv\narguments = TOKEN\ngetenv = true\nqueue\n",
    "short.dag": "JOB a echo.sub\nJOB b short.sub\nPARENT a CHILD b\n",
    "secret.dag": "JOB own own.sub\nJOB inherited inherited.sub\nPARENT own CHILD inherited\n",
    "long.dag": """JOB first echo.sub
        JOB several several.sub
        SUBDAG EXTERNAL inner short.dag
        JOB own own.sub
        FINAL last echo.sub
        SCRIPT POST several /bin/touch post.ran
        PARENT first CHILD several
        PARENT several CHILD inner own\n""",
    "coupled.toml": 'time = "5m"\n' + COMPONENT.format(name="air") + COMPONENT.format(name="sea"),
    "counter": f"""#!/bin/sh
        step=$(($(cat step 2>/dev/null || echo 0) + 1))
        [ $step = 1 ] || {GATE}
        echo $step | tee step >> history\n""",
    "model.toml": """goal = 3
        grace = "20s"
        change = "1s"
        [site.rig]
        processors = 1
        [component.air]
        program = "./counter"
        scaling = { 1 = "1s" }
        restart = ["history"]
        progress = "step"\n""",
}
