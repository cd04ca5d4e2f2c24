"""A Celery application. Run as a script, it is the client."""

import os

from celery import Celery

application = Celery("tasks", broker=os.environ["BROKER"], backend=os.environ["BROKER"])


@application.task(name="count")
def count(text):
    return {word: text.count(word) for word in text.split()}


if __name__ == "__main__":
    for batch in range(150):
        results = [count.delay(f"job {batch} part {n} " * 20) for n in range(10)]
        assert all(result.get(timeout=60) for result in results)
