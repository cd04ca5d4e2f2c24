"""GET /N renders N rows."""

from flask import Flask, render_template_string

application = Flask(__name__)


@application.get("/<int:count>")
def rows(count):
    return render_template_string("{% for n in range(count) %}<li>{{ n }}{% endfor %}", count=count)
