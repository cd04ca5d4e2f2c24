"""Every RPC call leaves an asyncio task that waits for the channel to close."""

import asyncio
import sys

from fastapi_websocket_rpc import RpcMethodsBase
from fastapi_websocket_rpc.rpc_channel import RpcChannel

mode, iterations = sys.argv[1], int(sys.argv[2])


class Maths(RpcMethodsBase):
    async def double(self, value=0) -> int:
        return 2 * value


class Wire:
    def __init__(self):
        self.queue = asyncio.Queue()

    async def send(self, message):
        await self.queue.put(message.dict())


async def deliver(wire, channel):
    while True:
        await channel.on_message(await wire.queue.get())


async def main():
    up, down = Wire(), Wire()
    client, server = RpcChannel(RpcMethodsBase(), up), RpcChannel(Maths(), down)
    pumps = [asyncio.create_task(deliver(up, server)), asyncio.create_task(deliver(down, client))]
    for number in range(iterations):
        await client.call("double", {"value": number})
    for pump in pumps:
        pump.cancel()


asyncio.run(main())
