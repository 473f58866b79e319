#!/usr/bin/python3
"""Counts the primes below 100,000 in twenty tasks, and adds the counts up in a job that waits for them.

Run `htcgrid up` first.
"""

import sys
import tempfile

import htcgrid

STEP = 5_000
COUNT = f'seq "$1" $(($1 + {STEP - 1})) | factor | awk "NF == 2" | wc -l'
ADD = "cat *.count | awk '{ sum += $1 } END { print sum }'"


def main() -> None:
    client = htcgrid.Client()
    # Under the current directory, which a cluster's nodes are likelier to share than /tmp.
    with tempfile.TemporaryDirectory(dir=".") as work:
        starts = range(0, 20 * STEP, STEP)
        counts = client.map(["sh", "-c", COUNT, "sh", "{}"], starts, cwd=work, stdout="{}.count", time=60)
        total = client.submit(["sh", "-c", ADD], cwd=work, after=counts)
        try:
            [output] = total.output()
        finally:  # As after Ctrl-C. It does nothing to a job that has ended.
            counts.cancel()
        print(f"{int(output.text)} primes, from {counts.status().counts['done']} tasks")


if __name__ == "__main__":
    try:
        main()
    except htcgrid.Error as error:
        sys.exit(str(error))
