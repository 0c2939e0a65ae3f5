"""`python -m blockpipe ARGUMENTS` is `python ARGUMENTS`, attachable.

It replaces itself with the real interpreter, which then reads its own command line. The extension
gets in through startup/sitecustomize.py, as it does in the Pythons that the program starts.
blockpipe-python runs this file by its path, with a Python of any age.
"""

import os
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))
STARTUP = os.path.join(PACKAGE, "startup")


def fail(message: str) -> None:
    sys.exit("blockpipe-python: " + message)


def check_interpreter() -> None:
    from importlib.machinery import EXTENSION_SUFFIXES

    found = sys.executable + " is " + sys.version.split()[0]
    if sys.version_info < (3, 12):  # noqa: UP036 - this is where an older Python is told so
        fail("needs Python 3.12 or later, and " + found + "; set BLOCKPIPE_PYTHON to a newer one")
    if not os.path.exists(os.path.join(PACKAGE, "_native" + EXTENSION_SUFFIXES[0])):
        fail(found + ", which this copy was not built for; build it with that Python")


def split_options(arguments: "list[str]") -> "tuple[list[str], list[str]]":
    """Parts the interpreter's options, given one by one, from the program and its arguments."""
    options: list[str] = []
    rest = list(arguments)
    while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
        word = rest.pop(0)
        if word.startswith("--"):
            options += [word, *rest[:1]] if word == "--check-hash-based-pycs" else [word]
            rest = rest[word == "--check-hash-based-pycs" :]
        elif word[1] in "cm":
            return options, [word[:2], *([word[2:]] if word[2:] else []), *rest]
        elif word[1] in "WX":
            options.append(word if word[2:] or not rest else word + rest.pop(0))
        else:
            options.append(word[:2])
            rest = ["-" + word[2:], *rest] if word[2:] else rest
    return options, rest[rest[:1] == ["--"] :]


def launch(arguments: "list[str]") -> None:
    check_interpreter()
    if arguments == ["--list-code"]:
        os.execv(
            sys.executable, [sys.executable, "-I", "-S", os.path.join(STARTUP, "list_code.py")]
        )
    options, program = split_options(arguments)
    if {"-E", "-I", "-S"} & set(options):
        arguments = [*options, os.path.join(STARTUP, "run_isolated.py"), *program]
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = STARTUP + os.pathsep + inherited if inherited else STARTUP
    os.environ["BLOCKPIPE_LAUNCHER"] = str(os.getpid())
    os.execv(sys.executable, [sys.executable, *arguments])


def main() -> None:
    # After -m, the options that came before it still apply.
    options = split_options(sys.orig_argv[1:])[0] if __package__ else []
    launch([*options, *sys.argv[1:]])


if __name__ == "__main__":
    main()
