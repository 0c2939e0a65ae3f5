"""Runs the program under -E, -I or -S, with which Python does not look for sitecustomize.py."""

import os
import runpy
import sys


def run(arguments: list[str]) -> None:
    kind = arguments[0] if arguments else "-"
    if kind in ("-c", "-m") and len(arguments) < 2:
        sys.exit(f"Argument expected for the {kind} option")
    sys.argv = [kind, *arguments[2:]] if kind in ("-c", "-m") else arguments or [""]
    if not sys.flags.safe_path:
        folders = {"-": "", "-c": "", "-m": os.getcwd()}
        sys.path.insert(0, folders.get(kind, os.path.dirname(os.path.realpath(kind))))
    if kind == "-m":
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif kind in ("-c", "-"):
        main = sys.modules["__main__"] = type(sys)("__main__")
        exec(arguments[1] if kind == "-c" else sys.stdin.read(), vars(main))
    else:
        runpy.run_path(kind, run_name="__main__")


sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
__import__("blockpipe_startup").start()
run(sys.argv[1:])
