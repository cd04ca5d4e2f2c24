"""A WSGI application that remembers every request."""

seen = []


def app(environ, start_response):
    seen.append(f"{environ['REMOTE_ADDR']} asked for {environ['PATH_INFO']}")
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
