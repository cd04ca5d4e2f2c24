"""A web application and its client, without marks.  Usage: services.py flask|asyncio [leaky]"""

import asyncio
import sys
import threading

REQUESTS, CLIENTS = 6000, 8
kept = []


def answer(number):
    order = {"number": number, "lines": [f"item {number}-{k}" for k in range(10)]}
    if sys.argv[2:]:
        kept.append(order)
    return order


def flask_application():
    import logging
    from concurrent.futures import ThreadPoolExecutor
    from http.client import HTTPConnection

    import flask
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    app = flask.Flask(__name__)
    app.secret_key = "for a test"
    page = app.jinja_env.from_string("{% for line in lines %}<li>{{ line }}{% endfor %}")

    @app.route("/orders/<int:number>")
    def order(number):
        flask.session["last"] = number
        if number % 10 == 0:
            flask.abort(404)
        return page.render(answer(number)) if number % 2 else answer(number)

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def client(first):
        for number in range(first, REQUESTS, CLIENTS):
            connection = HTTPConnection("127.0.0.1", server.port)
            connection.request("GET", f"/orders/{number}")
            connection.getresponse().read()
            connection.close()

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))


async def asyncio_client():
    import aiohttp
    from aiohttp import web

    async def order(request):
        return web.json_response(answer(int(request.match_info["number"])))

    app = web.Application()
    app.router.add_get("/orders/{number}", order)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()

    async def fetch(session, number):
        async with session.get(f"/orders/{number}") as reply:
            return await reply.json()

    async with aiohttp.ClientSession(f"http://127.0.0.1:{runner.addresses[0][1]}") as session:
        for first in range(0, 2 * REQUESTS, CLIENTS):
            batch = (fetch(session, number) for number in range(first, first + CLIENTS))
            await asyncio.wait_for(asyncio.gather(*batch), timeout=60)
    await runner.cleanup()


if sys.argv[1] == "flask":
    flask_application()
else:
    asyncio.run(asyncio_client())
