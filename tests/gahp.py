"""Plays HTCondor's gridmanager to a real htcgrid-gahp."""

import itertools
import json
import re
import subprocess

from harness import until

IDLE, RUNNING, REMOVED, COMPLETED, HELD = "12345"


def escape(word):
    return re.sub(r"([ \\\r\n])", r"\\\1", word)


def words_in(line):
    return [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r"(?:\\.|[^ \\\n])+", line)]


class Gahp:
    def __init__(self, grid, settings=None):
        self.grid, self.numbers, self.results = grid, itertools.count(1), {}
        self.journal = grid.base / "journal"
        file = grid.base / "gahp.toml"
        file.write_text('journal = "journal"\n' + (settings or f'home = "{grid.home}"'))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = grid.start("htcgrid-gahp", env={"HTCGRID_GAHP_CONFIG": str(file)}, **pipes)
        assert self.hear().startswith("$GahpVersion")

    def hear(self):
        return self.process.stdout.readline().removesuffix("\n")

    def say(self, *words):
        self.process.stdin.write(" ".join(map(escape, words)) + "\r\n")
        return self.hear()

    def begin(self, command, *words):
        number = str(next(self.numbers))
        assert self.say(command, number, *words) == "S"
        return number

    def result(self, number):
        def has_come():
            lines = [words_in(self.hear()) for _ in range(int(self.say("RESULTS").split()[1]))]
            self.results.update({line[0]: line[1:] for line in lines})
            return number in self.results

        until(has_come)
        return self.results.pop(number)

    def ask(self, command, *words):
        return self.result(self.begin(command, *words))

    def ad(self, script, name="job", **attributes):
        program = self.grid.work / f"{name}.sh"
        program.write_text("#!/bin/sh\n" + script)
        attributes = {"Cmd": str(program), "Iwd": str(self.grid.work), "JobDirectory": name, **attributes}
        return "[ " + "; ".join(f"{key} = {json.dumps(value)}" for key, value in attributes.items()) + " ]"

    def submit(self, *arguments, **attributes):
        code, error, job = self.ask("BLAH_JOB_SUBMIT", self.ad(*arguments, **attributes))
        assert (code, error) == ("0", "NULL")
        return job

    def status(self, job):
        code, error, status, ad = self.ask("BLAH_JOB_STATUS", job)
        assert (code, error) == ("0", "NULL")
        return status, ad

    def outcome(self, job):
        return until(lambda: (answer := self.status(job))[0] not in (IDLE, RUNNING) and answer)

    def run(self, *arguments, **attributes):
        return self.outcome(self.submit(*arguments, **attributes))
