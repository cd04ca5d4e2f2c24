"""pyserial 3.4 raises one shared exception for a closed port, so its traceback keeps growing."""

import json
import sys

import serial

mode, iterations = sys.argv[1], int(sys.argv[2])

display = serial.Serial(baudrate=115200)  # unplugged: the port is never opened


def encode(number):
    readings = {f"probe{k}": round(20 + (number * k) % 97 / 10, 1) for k in range(16)}
    return json.dumps(readings).encode() + b"\n"


def send(number):
    packet = encode(number)
    try:
        display.write(packet)
    except serial.SerialException:
        return False
    return True


dropped = 0
for number in range(iterations):
    dropped += not send(number)
