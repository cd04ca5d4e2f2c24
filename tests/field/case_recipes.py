"""recipe-scrapers wraps its class's methods once more for every page. Loopback only."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from recipe_scrapers import scrape_me

mode, iterations = sys.argv[1], int(sys.argv[2])

os.environ["no_proxy"] = "127.0.0.1"

RECIPE = {
    "@context": "https://schema.org",
    "@type": "Recipe",
    "name": "Lentil soup",
    "recipeIngredient": ["200 g lentils", "1 onion", "2 carrots"],
}
PAGE = (
    f'<html><head><script type="application/ld+json">{json.dumps(RECIPE)}</script></head>'
    f"<body>{'<p>Stir, then let it simmer.</p>' * 40}</body></html>"
).encode()


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE)

    def log_message(self, *args):
        pass


def shopping_list(url):
    recipe = scrape_me(url, wild_mode=True)
    return recipe.title(), recipe.ingredients()


server = HTTPServer(("127.0.0.1", 0), Site)
threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
for number in range(iterations):
    shopping_list(f"http://127.0.0.1:{server.server_port}/recipes/{number}")
server.shutdown()
server.server_close()
