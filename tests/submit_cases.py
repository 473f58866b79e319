"""Submit files to compare with condor_submit. Each is given without its executable and its plain `queue`."""

import random

# The files that the cases may name. `show` prints its arguments on one line.
FILES = {
    "show": '#!/bin/sh\nfor word; do printf "[%s]" "$word"; done; echo\n',
    "rows": "#a b\n  c,d \\\ne  f , g\n,h\n",
    "gaps": "a\n\nb\n",
    "loose": "a ,b\n",
    "more.inc": "included = yes\n",
    "d/in": "",
    "d/other": "",
}
ENVIRONMENT = {"FOO": "foo", "FOOD": "a b", "BAR": "$(x)"}

# Both programs accept these, and make the same jobs of them.
SAME = r"""
arguments = a\"b 'c d' e\\f
arguments = "a '' 'b c' ""d"" 'it''s' \"
arguments2 = "'a b'"
args = a
arguments = | args = hidden
arguments @=end | a | b | @end
arguments = a \ | # b \ | c
environment = A=a\"b;B= 2 ; C=3|D=4
environment = "A='x y' B=""q"" C="
environment2 = "A=1"
env = A=1
getenv = F*, !FOOD
getenv = !FOOD f*
get_env = foo
getenv = F?O
getenv = FOO | environment = FOO=own
arguments = $(ARCH) $(OPSYS) $(IsLinux) $(IsWindows) $(Node) $(SUBMIT_FILE) $(JobId) $(Cluster)
arguments = $(Year) $SUBSTR(SUBMIT_TIME,0,3)
ProcId = 5 | step = x$(Step) | arguments = $(ProcId) $(step) $(Process) | queue 2
process = $(Process) | arguments = p$(process) | queue 2
arguments = $(a:b c) $(a:$(b:d)) $(a:(x)) $(a b) $(a-b) $(a/b) $() $(a:) $(DOLLAR)(a) $(DOLLAR:x) $$ $x
x = 1 | arguments = $FOO(a) $ENV(FOO) $ENV(NO) $ENV(NO:d) $ENV(BAR) $ENV(a b) $env(FOO) $int(3) $Fz(a)
a = 1 | a = $(a:2)x | b = $(b:3)y | c = /x/y.z | c = $Fn(c) | arguments = $(a) $(b) $(c)
+A = 3 | arguments = $(MY.A)
arguments = $INT(010) $INT(1e3) $INT(2.9) $INT(-7/2) $INT(1/2.0*4) $INT(true) $INT(9007199254740993)
arguments = $INT(255,%x) $INT(3,a%d,b) $INT(3,%04d) $INT(3,%+d%%) $INT(3,%lld)
arguments = $REAL(3) $REAL(3,%g) $REAL(1e20) $REAL(1/3) $REAL(3,%.0f) $REAL(2.5,%e) $REAL(0.1*3)
a = p,q | n = 1 | arguments = $SUBSTR(a,n) $SUBSTR(a,0,n) $Fn(a) $CHOICE(n,a) $RANDOM_CHOICE(n)
arguments = $CHOICE(2,a,b,c) $RANDOM_CHOICE(a,a) $RANDOM_INTEGER(3,4,2)
arguments = $BASENAME(a/b.c) $DIRNAME(a/b/c) $DIRNAME(c) $FN(a/b.c) $Fw(a/b) $Fu(a\b) $Fn(.rc) $Fx(a.)
initialdir = d | arguments = $Ff(./a) $Ff(../a) $Ff(/a) $Fqa(a)
if $(IsLinux) | arguments = a | endif
if t | arguments = a | endif
if ! $(no) | arguments = a | endif
x = y | if defined $(x) | arguments = a | endif
x = 5 | if defined $(x) | arguments = a | endif
if defined Process | arguments = a | endif
if false | elif false | arguments = a | else | arguments = b | endif
include : more.inc | include ifexist : absent | warning : hello | arguments = $(included)
arguments = $(a)/$(b) | queue a,b from rows
arguments = $(a)/$(b) | queue a,b from cat rows |
arguments = $(a) | queue a from "sh -c 'echo a; echo b'" |
arguments = $(a)/$(b) | queue a,b in (1 2, 3)
arguments = $(a)/$(b) | queue 2 a b from ( | 1 2 \ | 3 | # none | 4, 5 | )
arguments = $(a) | queue a in (1 2 | 3 | )
arguments = $(a) | queue a from (1 2)
arguments = $(a) $(Row) $(ItemIndex) $(Step) | queue 2 a in [-2:] 1 2 3
arguments = $(Item) | queue matching d/o* d/*
arguments = $(Item) | queue matching dirs d*
arguments = $(process) $(row) | queue process,row from (a b)
n = 2 | queue $(n) * 2
iwd = d | stdin = in | stdout = a b | stderr = e
initial_dir = d | input = in | transfer_input_files = other, ../rows | transfer_output_files = a, b/c
TransferInputFiles = rows | TransferOutputFiles = a
request_cpus = 1 + 1 | request_memory = 1.5 GB | request_gpus = 1
RequestCpus = 2 | RequestMemory = 100 | arguments = $(request_cpus) $(request_memory)
request_cpus = 1 | +RequestCpus = 2 | request_memory = 1.5
request_cpus = undefined | request_memory = 2048k
hold = false | on_exit_remove = true | on_exit_hold = false | periodic_remove = false
output_directory = d | arguments = $(output_directory)
"""

# Both accept these. The jobs differ, and htcgrid says so.
WARNED = r"""
arguments = $(a:x-y)
arguments = $ENV(NO:x=y)
p = a/b.c | arguments = $Fn($(p))
arguments = x$(a) | queue a from gaps
arguments = a | queue | arguments = | queue
"""

# condor_submit accepts these, and htcgrid refuses the first line of each.
REFUSED = r"""
on_exit_remove = ExitCode == 0
on_exit_hold = ExitCode != 0
retry_until = ExitCode > 3
success_exit_code = 3
checkpoint_exit_code = 0
periodic_remove = time() - QDate > 60
periodic_hold = true
PeriodicRemove = true
+OnExitRemove = false
+Arguments = "a"
+Environment = "A=1"
+Iwd = "/"
request_cpus = max({1, 2})
max_retries = size("ab")
allowed_job_duration = 60 * size("ab")
request_licences = 1
concurrency_limits = database
skip_if_dataflow = true
stack_size = 1000000
want_io_proxy = true
transfer_output = false | should_transfer_files = YES
should_transfer_files = NO | transfer_output_remaps = "a=b"
submit_match_directories = only
output_directory = d
getenv = yes
cluster = mine
arguments = $(OPSYSANDVER)
arguments = $SUBSTR(undefined,1)
arguments = $Fn( a )
arguments = $Fdd(a/b)
arguments = $EVAL(1)
arguments = $$(Memory)
arguments = $CHOICE(Cluster,a,b)
arguments = $(Process) | queue | executable = /bin/true | queue
queue a in [1] (1 2 3)
queue a,b from loose
queue a from echo a; echo b |
if version > 8.0 | endif
"""

# Both refuse these.
INVALID = r"""
arguments = a "b c"
arguments = "a" b
arguments = "a 'b"
environment = "A=1 B"
arguments = $INT(3,%f)
arguments = $REAL(3,%d)
arguments = $INT(1/0)
when_to_transfer_output = later
if true | else | else | endif
if false | else if false | else | endif
arguments = a \ | # b | c
error : stop
"""


def texts(cases):
    """In a case, a bar between blanks separates the lines."""
    return [line.replace(" | ", "\n") for line in cases.strip().splitlines()]


class Generator:
    """Makes submit files at random, from the forms that both programs should read alike."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, make, most, separator=""):
        return separator.join(make() for _ in range(self.random.randint(1, most)))

    def path(self):
        names = self.some(lambda: self.pick("a", "b.c", ".d", "e.f.g", "h."), 4, "/")
        return self.pick("", "/", "./") + names

    def arithmetic(self, depth=2):
        if depth == 0:
            return self.pick("1", "2", "7", "-3", "1000003", "$(Process)", "2.5")
        left, right = self.arithmetic(depth - 1), self.arithmetic(self.random.randrange(depth))
        operator = self.pick("+", "-", "*", "/")
        return self.pick("{} {} {}", "({} {} {})").format(left, operator, "3" if operator == "/" else right)

    def reference(self):
        letters = "".join(letter for letter in "pdnxb" if self.random.random() < 0.4)
        offset = self.random.randint(-9, 9)
        return self.pick(
            f"$F{letters}(path)",
            f"$Fd{letters}(a/b/{self.path()})",
            f"$F{letters}({self.path()})",
            f"${self.pick('BASENAME', 'DIRNAME')}(path)",
            f"$SUBSTR(path,{offset})",
            f"$SUBSTR(path,{offset},{self.random.randint(-9, 9)})",
            f"$INT(sum{self.pick('', ',%lld', ',%05lld')})",
            f"$REAL(sum{self.pick('', ',%.2f', ',%g')})",
            f"$CHOICE({self.random.randrange(3)},list)",
            f"$({self.pick('word', 'WORD', 'none', 'Item', 'Step', 'Row', 'ProcId')}{self.pick('', ':d')})",
            f"$ENV({self.pick('FOO', 'NONE', 'NONE:d')})",
        )

    def word(self):
        texts = ("x", "-", "=", "\\x", "x#", "é")
        return self.some(lambda: self.pick(*texts, self.reference(), self.reference()), 3)

    def quoted_word(self):
        return self.pick(self.word(), f"'{self.word()} ''{self.word()}'", f'{self.word()}""', "''")

    def queue(self):
        items = self.some(lambda: self.pick("i", "j.k", "7"), 4, self.pick(" ", ",", ", "))
        source = self.pick(f"in (z {items})", f"Item IN [::2] z {items}", f"from (\nz\n{items}\n)")
        return f"queue {self.pick('', '', '2')} {self.pick('', '', source)}"

    def submit_file(self):
        old_arguments = self.some(lambda: self.pick(self.word(), '\\"', "'"), 6, self.pick(" ", " \\\n  "))
        new_arguments = self.some(self.quoted_word, 6, " ")
        lines = [
            f"path = {self.path()}",
            f"sum = {self.arithmetic()}",
            "list = p, q,r",
            f"word = {self.pick('', 'w', 'w $(path)')}\nWord = $(word){self.pick('', 'v')}",
            self.pick(f"arguments = a {old_arguments}", f'Arguments="a {new_arguments}"'),
            self.pick("", f"environment = A={self.word()}; B=1", f'environment = "A={self.quoted_word()}"'),
            f"request_memory = {self.pick('1', '1.5', '300')}{self.pick('', 'M', ' MB', 'g', '000K')}",
            f"if {self.pick('', '!', '! ')}{self.pick('true', '0', 'defined word', '$(none)', 'no')}\n"
            f"request_cpus = 1\nelse\nlist = s,t,u\nendif",
        ]
        self.random.shuffle(lines)
        return "\n".join([*lines, self.queue()])
