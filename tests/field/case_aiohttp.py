"""aiohttp caches the middleware chain of every 404 for ever. Loopback only."""

import asyncio
import sys

import aiohttp
from aiohttp import web

mode, iterations = sys.argv[1], int(sys.argv[2])


@web.middleware
async def timing(request, handler):
    return await handler(request)


async def health(request):
    return web.json_response({"ok": True})


async def main():
    app = web.Application(middlewares=[timing])
    app.router.add_get("/health", health)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    base = "http://127.0.0.1:%d" % runner.addresses[0][1]
    async with aiohttp.ClientSession() as client:
        for _ in range(iterations):
            for path in ("/health", "/missing"):
                async with client.get(base + path) as reply:
                    await reply.read()
    await runner.cleanup()


asyncio.run(main())
