#!/usr/bin/env python3
"""The warm part of the line: 20 cells. It trades its edge with the ocean each step. Usage: land.py STEPS"""

import os
import socket
import struct
import sys


def main() -> None:
    heat = [100.0] * 20
    with socket.create_server((os.environ["HTCGRID_HOST"], int(os.environ["HTCGRID_PORT"]))) as server:
        ocean, _ = server.accept()
    for _step in range(int(sys.argv[1])):
        [shore] = struct.unpack("d", ocean.recv(8, socket.MSG_WAITALL))
        ocean.sendall(struct.pack("d", heat[0]))
        line = [shore, *heat, 100.0]
        heat = [(left + 2 * own + right) / 4 for left, own, right in zip(line, line[1:], line[2:])]
    with open("land.txt", "w") as result:
        result.writelines(f"{cell:.17g}\n" for cell in heat)


if __name__ == "__main__":
    main()
