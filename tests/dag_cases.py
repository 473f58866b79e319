"""Small workflows that together use every feature: the exit status of each, and its files from x.dag on."""

# `note NAME WORD...` adds a line to a file, and `fail NAME STATUS` does so and exits with that status.
COMMON = {
    "note": '#!/bin/sh\nfile=$1; shift; printf "[%s]" "$@" >> "$file"; echo >> "$file"\n',
    "fail": '#!/bin/sh\nfile=$1; status=$2; shift 2; echo "$status" "$@" >> "$file"; exit "$status"\n',
    "note.sub": "universe = local\nexecutable = note\narguments = $(file:order) $(JOB) $(words)\nqueue\n",
    "fail.sub": "universe = local\nexecutable = fail\narguments = $(JOB).tries $(status) $(RETRY)\nqueue\n",
    "own.sub": "universe = local\nexecutable = note\narguments = $(JOB).ran\nqueue\n",
}


def cluster(statements, arguments="$(Item) $(ItemIndex) $(Step) $(Row)"):
    return f"universe = local\nexecutable = note\narguments = $(JOB).$(Process) {arguments}\n{statements}\n"


CASES = {
    "order": (
        0,
        {
            "x.dag": """
            # A comment, and edges before their nodes.
            PARENT A CHILD B
            parent B \\
                child C
            Job A note.sub
            JOB B note.sub
            JOB C note.sub
            JOB idle absent.sub NOOP
            JOB finished note.sub DONE
            INCLUDE more.dag
            PARENT C CHILD idle
            PARENT idle finished CHILD D
            PRIORITY A 5
            CATEGORY ALL_NODES slow
            MAXJOBS slow 1
            """,
            "more.dag": "JOB D note.sub",
        },
    ),
    "vars": (
        0,
        {
            "x.dag": r"""
            JOB A own.sub
            JOB B vars.sub
            JOB C vars.sub
            VARS ALL_NODES words="for all" who="$(JOB)"
            VARS B words="'a b' \"\"q\"\" back\\slash"  kept = "lost"
            VARS C APPEND kept="won"
            """,
            "vars.sub": (
                'universe = local\nkept = own\nexecutable = note\narguments = "$(who).out $(words)'
                ' $(kept)"\nqueue'
            ),
        },
    ),
    "macros": (
        0,
        {
            "x.dag": "JOB A m.sub\nJOB B old.sub",
            "m.sub": """
            universe = local
            path = some/dir/name.tar.gz
            n = 4
            sum = $(n) * 2 + 1
            list = x
            list = $(list) y
            colours = red, green, blue
            which = n
            include : more.inc
            if defined n
                branch = first
            elif true
                branch = second
            else
                branch = third
            endif
            if $(none:false)
                branch = $(branch)!
            endif
            executable = note
            arguments = out $Fn(path) $Fnx(path) $Fp(path) $Fd(path) $Fx(path) $INT(sum,%03d) $REAL(n,%.1f) \\
                $(list) $(none:usual) $($(which)) $SUBSTR(path,5,3) $SUBSTR(path,-2) $CHOICE(1,colours) \\
                $(DOLLAR)x $(branch) $(included) $ENV(NONESUCH)
            queue
            """,
            "more.inc": "included = yes",
            "old.sub": (
                'universe = local\nexecutable = show\narguments = a\\"b  c\nenvironment = "A=\'x y\' B=2"\n'
                "initialdir = d\ninput = in\noutput = both\nerror = both\nqueue"
            ),
            "show": '#!/bin/sh\necho "$@" "$A" "$B" "${OURS-unset}"; cat; basename "$PWD"',
            "d/in": "input\n",
        },
    ),
    "queues": (
        0,
        {
            "x.dag": (
                "".join(f"JOB {name} {name}.sub\n" for name in "abcdefgh")
                + "SCRIPT PRE h note later one\nCONFIG c"
            ),
            # DAGMan 23.9 ignores a slice unless it leaves the file to condor_submit.
            "c": "DAGMAN_USE_DIRECT_SUBMIT = false",
            "a.sub": cluster("queue 3"),
            "b.sub": cluster("queue 2 in (x, y z)"),
            "c.sub": cluster("queue one, two from rows", "$(one) / $(two)"),
            "d.sub": cluster("queue one,two from (\n p q r\n # none\n s, t\n)", "$(one) / $(two)"),
            "e.sub": cluster("queue matching files data/*"),
            "f.sub": cluster(
                "queue name in [1:5:2] (a b c d e f)\nword = more\nqueue", "$(ItemIndex) $(Row) $(word)"
            ),
            "g.sub": cluster("queue from seq 7 8 |"),
            "h.sub": cluster("queue from later"),
            "rows": "1 2 3\n4,5\n",
            "data/k": "",
            "data/j": "",
            "data/folder/l": "",
        },
    ),
    "inline": (
        0,
        {"x.dag": """
            SUBMIT-DESCRIPTION shared {
                universe = local
                executable = note
                arguments = order $(JOB) shared
            }
            JOB A {
                universe = local
                executable = note
                arguments = order inline $(word)
            }
            VARS A word="given"
            JOB B shared
            PARENT A CHILD B
            """},
    ),
    "retries": (
        1,
        {"x.dag": """
            JOB always fail.sub
            VARS always status="3"
            RETRY always 2
            SCRIPT PRE always note pre $JOB $RETRY $MAX_RETRIES x$JOB
            JOB unless fail.sub
            VARS unless status="4"
            RETRY unless 5 UNLESS-EXIT 4
            JOB second fail.sub
            VARS second APPEND arguments="second.tries $INT(left)" left="1 - $(RETRY)"
            RETRY second 3
            JOB blocked own.sub
            JOB free own.sub
            PARENT always CHILD blocked
            PARENT second CHILD free
            """},
    ),
    "scripts": (
        1,
        {
            "x.dag": """
            JOB mended fail.sub
            VARS mended status="3"
            SCRIPT POST mended note mended.post $RETURN
            JOB spoiled own.sub
            SCRIPT POST spoiled fail spoiled.post 1 $RETURN
            JOB stopped own.sub
            SCRIPT PRE stopped fail stopped.pre 2
            SCRIPT POST stopped note stopped.post
            JOB skipped own.sub
            SCRIPT PRE skipped fail skipped.pre 9
            SCRIPT POST skipped note skipped.post
            PRE_SKIP skipped 9
            JOB killed killed.sub
            SCRIPT POST killed note killed.post $RETURN
            JOB written written.sub
            SCRIPT PRE written /bin/cp own.sub written.sub
            JOB deferred own.sub
            SCRIPT DEFER 4 1 PRE deferred twice
            JOB after own.sub
            JOB never own.sub
            PARENT mended skipped killed CHILD after
            PARENT spoiled CHILD never
            """,
            "killed.sub": "universe = local\nexecutable = die\nqueue",
            "die": "#!/bin/sh\nkill -9 $$",
            "twice": "#!/bin/sh\n[ -e once ] || { touch once; exit 4; }",
        },
    ),
    "script_macros": (
        0,
        {
            "x.dag": """
            JOB good own.sub
            SCRIPT PRE good note good.pre $NODE $NODE_COUNT $retry
            SCRIPT POST good note good.post $SUCCESS $JOB_COUNT $EXIT_CODES $EXIT_CODE_COUNTS $JOB_ABORT_COUNT
            JOB bad fail.sub
            VARS bad status="3"
            SCRIPT POST bad note bad.post $EXIT_CODES $EXIT_CODE_COUNTS $PRE_SCRIPT_RETURN
            JOB killed killed.sub
            SCRIPT POST killed note killed.post $EXIT_CODES $RETURN
            JOB many many.sub
            SCRIPT POST many note many.post $SUCCESS $JOB_COUNT
            SCRIPT PRE many note many.pre
            JOB ids ids.sub
            SCRIPT POST ids same $CLUSTERID $DAGID $JOBID
            """,
            "killed.sub": "universe = local\nexecutable = die\nqueue",
            "die": "#!/bin/sh\nkill -9 $$",
            "many.sub": cluster("queue 3"),
            "ids.sub": (
                "universe = local\nexecutable = /bin/echo\narguments = $(Cluster) $(DAGManJobId) $(JobId)\n"
                "output = ids\nqueue"
            ),
            "same": '#!/bin/sh\n[ "$*" = "$(cat ids)" ] && echo same > ids',
        },
    ),
    "repeated_jobs": (
        0,
        {
            "x.dag": "".join(f"JOB {name} {name}.sub\n" for name in ("until", "usual", "zero", "once"))
            + "SCRIPT POST ALL_NODES /bin/true",
            **{
                f"{name}.sub": (
                    f"executable = fail\nshould_transfer_files = NO\narguments = {name} 4\n{more}\nqueue"
                )
                for name, more in {
                    "until": "max_retries = 5\nretry_until = 4",
                    "usual": "retry_until = ExitCode == 5",
                    "zero": "success_exit_code = 0\nmax_retries = 1",
                    "once": "max_retries = 5\non_exit_remove = true",
                }.items()
            },
        },
    ),
    "job_variables": (
        0,
        {
            "x.dag": """
            JOB moved v.sub
            VARS moved transfer="YES"
            JOB in_place v.sub
            VARS in_place APPEND transfer="YES"
            VARS in_place transfer="NO"
            """,
            "v.sub": """
            executable = show
            should_transfer_files = $(transfer)
            arguments = $$([7 / 2]) $$([7 / 2.0]) $$([0 * 1.5]) $$([1 < 2]) $$(DOLLARDOLLAR) $Fnx(SUBMIT_FILE)
            environment = "TF_NUM_THREADS=5 TMPDIR=/tmp LIB=$$(CondorScratchDir)/lib"
            output = $(JOB).out
            queue
            """,
            "show": """#!/bin/sh
            echo "$@" "$BATCH_SYSTEM"
            env | grep -E '^(CUBA|GOMAX|JULIA|MKL|NUMEXPR|OMP|OPENBLAS|TF)' | sort
            for path in "$TMPDIR" "$TMP" "$TEMP" "$APPTAINER_CACHEDIR" "${LIB%/lib}" "$PWD"; do
                [ -d "$path" ] && [ "$path" = "$_CONDOR_SCRATCH_DIR" ]; echo $?
            done
            [ "$_CONDOR_JOB_IWD" -ef . ]; echo $?
            grep -hE '^(Cpus|RequestCpus|ProcId) ' "$_CONDOR_MACHINE_AD" "$_CONDOR_JOB_AD" | sort
            """,
        },
    ),
    "final": (
        0,
        {"x.dag": """
            JOB bad fail.sub
            VARS bad status="1"
            JOB good own.sub
            JOB never own.sub
            PARENT bad CHILD never
            FINAL last note.sub
            VARS last words="$(DAG_STATUS) $(FAILED_COUNT)"
            SCRIPT PRE last note pre $DAG_STATUS $FAILED_COUNT
            """},
    ),
    "failing_final": (1, {"x.dag": 'JOB good own.sub\nFINAL last fail.sub\nVARS last status="1"'}),
    "abort": (
        0,
        {
            "x.dag": """
            JOB long long.sub
            JOB bad fail.sub
            VARS bad status="5"
            RETRY bad 3
            ABORT-DAG-ON bad 5 RETURN 0
            JOB never own.sub
            PARENT long CHILD never
            """,
            "long.sub": "universe = local\nexecutable = /bin/sleep\narguments = 1000\nqueue",
        },
    ),
    "abort_and_final": (
        0,
        {"x.dag": """
            JOB bad fail.sub
            VARS bad status="5"
            ABORT-DAG-ON bad 5 RETURN 1
            FINAL last note.sub
            VARS last words="$(DAG_STATUS)"
            """},
    ),
    "splices": (
        0,
        {
            "x.dag": (
                "JOB top own.sub\nSPLICE L in.dag DIR d\nSPLICE R pair.dag\nPARENT top CHILD L\nPARENT L"
                " CHILD R"
            ),
            "pair.dag": 'JOB A note.sub\nJOB B note.sub\nPARENT A CHILD B\nVARS ALL_NODES words="paired"',
            "d/in.dag": "JOB A here.sub\nSPLICE deep deep.dag\nPARENT A CHILD deep",
            "d/deep.dag": "JOB A here.sub DIR e",
            "d/here.sub": "universe = local\nexecutable = ../note\narguments = ../order $(JOB)\nqueue",
            "d/e/here.sub": (
                "universe = local\nexecutable = ../../note\narguments = ../../order $(JOB)\nqueue"
            ),
        },
    ),
    "subdags": (
        0,
        {
            "x.dag": """
            JOB write write.sub
            SUBDAG EXTERNAL inner made.dag
            SCRIPT POST inner note posts $RETURN
            RETRY inner 1
            SUBDAG EXTERNAL resumed flaky.dag
            RETRY resumed 1
            PARENT write CHILD inner
            """,
            "write.sub": (
                "universe = local\nexecutable = /bin/echo\narguments = JOB made own.sub\noutput ="
                " made.dag\nqueue"
            ),
            "flaky.dag": "JOB first own.sub\nJOB flaky flaky.sub\nPARENT first CHILD flaky",
            "flaky.sub": "universe = local\nexecutable = twice\nqueue",
            "twice": "#!/bin/sh\necho >> tries; [ -e once ] || { touch once; exit 4; }",
        },
    ),
    "failing_cluster": (
        1,
        {
            "x.dag": (
                "JOB many many.sub\nSCRIPT POST many fail post $RETURN\nJOB never own.sub\nPARENT many CHILD"
                " never"
            ),
            "many.sub": "universe = local\nexecutable = fail\narguments = /dev/null $(Item)\nqueue in (0 7)",
        },
    ),
    "transfers": (
        0,
        {
            "x.dag": "JOB listed listed.sub\nJOB changed changed.sub\nJOB kept kept.sub",
            "listed.sub": """
            executable = bin/work
            should_transfer_files = YES
            initialdir = one
            transfer_input_files = ../data/a, ../data/tree, ../data/flat/
            transfer_output_files = seen, deep/file, made, moved
            transfer_output_remaps = "moved = ../elsewhere"
            output = out
            queue
            """,
            "changed.sub": (
                "executable = bin/work\nshould_transfer_files = YES\ninitialdir = two\n"
                "transfer_input_files = ../data/a, ../data/flat/c\nqueue"
            ),
            "kept.sub": (
                "executable = bin/work\nshould_transfer_files = YES\npreserve_relative_paths = true\n"
                "transfer_input_files = data/tree/b\ntransfer_output_files = seen, deep/file\nqueue"
            ),
            "bin/work": (
                "#!/bin/sh\nls -d a tree/b c data/tree/b > seen 2> /dev/null; mkdir -p deep made/sub; echo"
                " out\necho 1 > deep/file; echo 2 > made/sub/f; echo 3 > moved; echo 4 > unlisted; echo more"
                " >> a"
            ),
            "data/a": "a\n",
            "data/tree/b": "b\n",
            "data/flat/c": "c\n",
            "one/keep": "",
            "two/keep": "",
        },
    ),
}


def files_made(directory, case):
    """Without DAGMan's own."""
    given = {**COMMON, **CASES[case][1]}
    found = {str(path.relative_to(directory)): path for path in directory.rglob("*") if path.is_file()}
    return {
        name: path.read_text() for name, path in found.items() if name not in given and ".dag." not in name
    }
