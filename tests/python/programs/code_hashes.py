"""code_hashes.py TRACE FILE: prints the functions of FILE whose hash the trace lacks."""

import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType


def fingerprint(data: bytes) -> bytes:
    """FNV-1a, as a trace stores it."""
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value.to_bytes(8, "little")


def walk(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name != "__annotate__":
            yield from walk(constant)


trace, source = (Path(name).read_bytes() for name in sys.argv[1:])
for code in walk(compile(source, sys.argv[2], "exec")):
    if fingerprint(code.co_code + code.co_exceptiontable + code.co_linetable) not in trace:
        print(code.co_qualname)
