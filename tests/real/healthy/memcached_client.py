"""Sets and gets random keys on the given port, far more than the server has room for."""

import random
import socket
import sys
import time

end = time.monotonic() + 8
while time.monotonic() < end:
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))).makefile("rwb") as link:
        for _ in range(1000):
            key, value = random.randrange(10**6), b"v" * random.randint(50, 2000)
            link.write(b"set %d 0 0 %d noreply\r\n%s\r\nget %d\r\n" % (key, len(value), value, key))
            link.flush()
            while link.readline() != b"END\r\n":
                pass
