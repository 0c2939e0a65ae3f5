"""One application for gunicorn and one for uvicorn. Each response is how many nanoseconds the
endpoint took by the program's own clock."""

import asyncio
import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy  # noqa: E402 - it reads that variable

MATRIX = numpy.random.default_rng(1).random((250, 250))


def compute():
    total = 0
    for number in range(400_000):
        total += number % 7


def block():
    time.sleep(0.03)


async def wait():
    await asyncio.sleep(0.03)


def native():
    numpy.linalg.svd(MATRIX)


def wsgi(environ, start_response):
    started = time.monotonic_ns()
    globals()[environ["PATH_INFO"][1:]]()
    start_response("200 OK", [])
    return [b"%d" % (time.monotonic_ns() - started)]


async def asgi(scope, _receive, send):
    started = time.monotonic_ns()
    awaitable = globals()[scope["path"][1:]]()
    if awaitable:
        await awaitable
    body = b"%d" % (time.monotonic_ns() - started)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})


def marked_wsgi():
    from blockpipe.middleware import WSGIMiddleware

    return WSGIMiddleware(wsgi)


def marked_asgi():
    from blockpipe.middleware import ASGIMiddleware

    return ASGIMiddleware(asgi)


print("loaded", flush=True)
