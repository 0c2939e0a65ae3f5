"""A stretch of the standard library, run the same way each time."""

import argparse
import ast
import asyncio
import configparser
import difflib
import email
import fractions
import inspect
import io
import json
import pprint
import re
import textwrap
import tokenize
import tomllib

SOURCE = inspect.getsource(textwrap)[:9000].rsplit("\n    def ", 1)[0]


async def produce(queue):
    for number in range(20):
        await queue.put(number)


async def consume(queue):
    while True:
        await queue.get()
        queue.task_done()


async def pipeline():
    queue = asyncio.Queue(3)
    consumer = asyncio.create_task(consume(queue))
    async with asyncio.TaskGroup() as group:
        group.create_task(produce(queue))
        group.create_task(produce(queue))
    await queue.join()
    consumer.cancel()
    await asyncio.gather(consumer, return_exceptions=True)


def work():
    text = ast.unparse(ast.parse(SOURCE))
    list(difflib.unified_diff(SOURCE.splitlines(), text.splitlines()))
    list(tokenize.generate_tokens(io.StringIO(text).readline))
    textwrap.fill(text[:2000], 40)
    re.compile(r"(?P<a>[a-z]+|\d{2,3})(?=x)\s*?(?:b|c)*").match("abx")
    settings = tomllib.loads('[a]\nb = [1, 2.5, "x"]\nc = {d = true}\n')
    pprint.pformat(json.loads("".join(json.JSONEncoder(indent=1).iterencode(settings))), width=20)
    configparser.ConfigParser().read_string("[a]\nb = 1\n  more\n; note\n")
    email.message_from_string("To: a@example.org\nSubject: hello\n\nbody\n").as_string()
    sum(fractions.Fraction(1, n) for n in range(1, 30))
    parser = argparse.ArgumentParser(prog="x")
    parser.add_argument("--size", type=int, help="how many")
    parser.parse_args(["--size", "3"])
    parser.format_help()
    asyncio.run(pipeline())


def run(begin, end):
    work()
    re.purge()
    begin()
    work()
    end()
