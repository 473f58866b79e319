"""Hosts with networks of their own, joined by a router that can drop their packets."""

import subprocess

from harness import as_words


class Host:
    def __init__(self, machine, name, number):
        self.name, self.address = name, f"10.77.{number}.2"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [*machine.enter, "unshare", "--net", "sh", "-c", "echo ready; exec cat"]
        self.holder = subprocess.Popen(command, cwd=machine.base, **pipes)
        assert self.holder.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts", "--mount", "--wd=."]
        gate = f"10.77.{number}.1"
        link = f"ip link add name to{number} type veth peer name eth0 netns {self.holder.pid}"
        machine.run(
            "sh", "-ec", f"{link}; ip address add {gate}/24 dev to{number}; ip link set to{number} up"
        )
        own = f"ip link set lo up; ip address add {self.address}/24 dev eth0; ip link set eth0 up"
        self.run("sh", "-ec", f"{own}; ip route add default via {gate}")

    def run(self, *command):
        return subprocess.run(
            as_words([*self.enter, *command]), check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def as_user(self, name):
        return [*self.enter, "setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"]

    def dialled_ports(self):
        """Our own port, of each connection that was made from here."""
        ports = [
            int(line.split()[2].rpartition(":")[2])
            for line in self.run("ss", "-Htn", "state", "established").splitlines()
        ]
        return [port for port in ports if port >= 32768]


class Network:
    def __init__(self, machine, names):
        self.machine, self.rules = machine, 0
        machine.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
        self.hosts = {name: Host(machine, name, number) for number, name in enumerate(names, 1)}

    def drop(self, *selectors):
        """Neither end is told. Returns what mends it."""
        self.rules += 1
        rules = [["priority", self.rules, *selector.split(), "blackhole"] for selector in selectors]
        for rule in rules:
            self.machine.run("ip", "rule", "add", *rule)
        return lambda: [self.machine.run("ip", "rule", "del", *rule) for rule in rules]

    def split(self, some, others):
        pairs = [(one.address, other.address) for one in some for other in others]
        return self.drop(*(f"from {a} to {b}" for pair in pairs for a, b in (pair, pair[::-1])))

    def silence(self, host, port):
        return self.drop(
            f"from {host.address} ipproto tcp sport {port}", f"to {host.address} ipproto tcp dport {port}"
        )

    def close(self):
        for host in self.hosts.values():
            host.holder.communicate()
