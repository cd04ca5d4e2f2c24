"""pymavlink never empties its receive buffer while every read holds one whole message."""

import sys

from pymavlink.dialects.v20 import common

mode, iterations = sys.argv[1], int(sys.argv[2])

drone = common.MAVLink(None, srcSystem=1)
station = common.MAVLink(None, srcSystem=255)


def datagram(number):
    position = drone.global_position_int_encode(
        number * 20, 473977420 + number, 85455940 - number, 488000, 12000, 110, -40, 5, 27000
    )
    return position.pack(drone)


highest = 0
for number in range(iterations):
    packet = datagram(number)
    message = station.parse_char(packet)
    highest = max(highest, message.relative_alt)
