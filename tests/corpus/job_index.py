"""A service loads a large index once, and then serves. The leaky form also keeps each reply."""

import json
import sys
import time

mode, iterations = sys.argv[1], int(sys.argv[2])
index = {
    f"user{number}": {"id": number, "bio": str(number).ljust(300)} for number in range(200_000)
}
replies = []
for number in range(iterations):
    reply = json.dumps(index[f"user{number * 7919 % 200_000}"]).ljust(2000)
    if mode == "leaky":
        replies.append(reply)
    time.sleep(0.002)
