"""Each fault strikes, and returns what mends it."""

import contextlib
import signal
import threading
import time
from collections import Counter

import psutil

from chaos.deployment import send


class Faults:
    def __init__(self, site, dice):
        self.site, self.dice = site, dice
        self.dealt, self.deck, self.mendings = Counter(), [], []
        self.database_mending = None

    def kinds(self):
        kinds = {}
        for role in self.site.roles:
            kinds[f"kill {role}"] = lambda role=role: self.kill(self.dice.choice(self.site.roles[role]))
            kinds[f"stop {role}"] = lambda role=role: self.freeze(
                self.dice.choice(self.site.roles[role]).family()[:1]
            )
        return kinds | {
            "kill shepherd": lambda: send(
                self.one_child(self.dice.choice(self.site.roles["launcher"])), signal.SIGKILL
            ),
            "stop shepherd": lambda: self.freeze(
                self.one_child(self.dice.choice(self.site.roles["launcher"]))
            ),
            "end allocation": self.end_allocation,
            "split network": self.split,
            "silence connection": self.silence,
            "kill PostgreSQL": lambda: self.kill(
                self.site.primary, self.dice.choice([slice(1), slice(None)])
            ),
            "kill PostgreSQL's child": lambda: send(self.one_child(self.site.primary), signal.SIGKILL),
            "stop PostgreSQL": lambda: self.freeze(self.site.primary.family()),
            "kill PostgreSQL's standby": lambda: self.kill(self.site.standby),
            "fill PostgreSQL's disk": lambda: self.site.primary.fill(self.site.primary.disk),
            "fill the file store": lambda: self.site.primary.fill(self.site.files),
            "fail PostgreSQL over": self.fail_over,
        }

    def deal(self):
        """Every kind comes once before any comes again. Faults overlap, but for two of PostgreSQL's."""
        kinds = self.kinds()
        self.deck = self.deck or self.dice.sample(list(kinds), len(kinds))
        kind = self.deck.pop()
        if "PostgreSQL" in kind and self.database_mending:
            self.database_mending.join()
        mend = kinds[kind]()
        self.dealt[kind] += 1
        if not mend:
            return
        # Some outlast a lease and the offline limit.
        mending = threading.Timer(self.dice.choice([0.1, 0.5, 1.5, 3 if "PostgreSQL" in kind else 7]), mend)
        mending.start()
        self.mendings.append(mending)
        if "PostgreSQL" in kind:
            self.database_mending = mending

    def await_mendings(self):
        for mending in self.mendings:
            mending.join()

    def one_child(self, service):
        children = service.family()[1:]
        return [self.dice.choice(children)] if children else []

    def kill(self, service, processes=slice(1)):
        service.stop(processes)
        return service.start

    def freeze(self, processes):
        send(processes, signal.SIGSTOP)
        return lambda: send(processes, signal.SIGCONT)

    def end_allocation(self):
        """As Slurm does it: SIGCONT to all, and then SIGTERM to the tasks' children before the launcher."""
        family = self.dice.choice(self.site.roles["launcher"]).family()
        sleepers = []
        for shepherd in family[1:]:
            with contextlib.suppress(psutil.NoSuchProcess):
                sleepers += [child for task in shepherd.children() for child in task.children()]
        send(family[:1], signal.SIGCONT)
        send(sleepers, signal.SIGTERM)
        time.sleep(0.2)  # The fault itself: the tasks have time to exit.
        send(family[:1], signal.SIGTERM)

    def split(self):
        hosts = self.dice.sample(list(self.site.hosts.values()), len(self.site.hosts))
        size = self.dice.choice([1, 1, 2, 4])
        return self.site.network.split(hosts[:size], hosts[size:])

    def silence(self):
        """For good: only a new connection helps."""
        connections = [(host, port) for host in self.site.hosts.values() for port in host.dialled_ports()]
        if connections:
            self.site.network.silence(*self.dice.choice(connections))

    def fail_over(self):
        self.site.await_replication()
        self.site.fail_over()
