"""library.py ROUNDS: parses and prints modules of the standard library, one for each round."""

import ast
import inspect
import sys
from importlib import import_module

MODULES = ["textwrap", "shlex", "pprint", "fractions", "calendar"]

sources = [inspect.getsource(import_module(name)) for name in MODULES]
for number in range(int(sys.argv[1])):
    ast.unparse(ast.parse(sources[number % len(sources)]))
