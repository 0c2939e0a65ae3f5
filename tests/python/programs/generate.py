"""generate.py LANGUAGE SEED FUNCTIONS: writes a random program.py or program.lua, and a twin,
oracle.py or oracle.lua, that has a counter before each statement and prints `LINE COUNT` for each.

A loop's head counts each time that it is asked for another turn.
"""

import random
import sys


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.plain, self.twin, self.counted = [], [], []
        self.depth = 0
        self.names = 0

    def put(self, text, twin=None):
        """`@` in the twin stands for counting this line, and is true."""
        number = len(self.plain) + 1
        twin = text if twin is None else twin
        if "@" in twin:
            self.counted.append(number)
        indent = "    " * self.depth
        self.plain += [indent + line for line in text.split("\n")]
        self.twin += [indent + line for line in twin.replace("@", f"hit({number})").split("\n")]

    def statement(self, text):
        self.put(text, "@;\n" + text)

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def pick(self, *choices):
        return self.random.choice(choices)

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def suite(self, **context):
        self.depth += 1
        for _ in range(self.random.randint(1, 3)):
            nests = self.depth < 5 and self.maybe(0.9 / self.depth**0.6)
            self.pick(*self.compounds())(context) if nests else self.simple(context)
        if self.maybe(0.25):
            self.leave(context)
        self.depth -= 1


PYTHON_PRELUDE = """\
state = 1
def roll(sides):
    global state
    state = (state * 1103515245 + 12345) % 2147483648
    return (state >> 8) % sides
def coin():
    return roll(2) == 0
def risk(*values):
    if roll(9) == 0:
        raise (KeyError, ValueError)[roll(2)]
    return roll(3)
class Guard:
    def __enter__(self):
        return risk()
    def __exit__(self, *error):
        return coin()
    async def __aenter__(self):
        return await Pause()
    async def __aexit__(self, *error):
        return await Pause() == 0
class Pause:
    def __await__(self):
        yield from range(roll(3))
        return risk()
def items():
    for item in range(roll(4)):
        yield risk(item)
async def stream():
    for _ in range(roll(4)):
        yield await Pause()
def drive(function):
    try:
        result = function()
        while hasattr(result, "send"):
            result.throw(KeyError) if roll(25) == 0 else result.send(None)
    except Exception:
        pass
"""

PYTHON_COUNTERS = """\
hits = {}
def hit(line):
    hits[line] = hits.get(line, 0) + 1
    return True
class Turns:
    def __init__(self, count, source):
        self.count, self.source = count, source
    def __iter__(self):
        self.source = iter(self.source)
        return self
    def __aiter__(self):
        return self
    def __next__(self):
        self.count()
        return next(self.source)
    def __anext__(self):
        self.count()
        return self.source.__anext__()
"""


class Python(Writer):
    def compounds(self):
        return self.branch, self.branch, self.loop, self.loop, self.attempt, self.guard, self.match

    def test(self, context):
        waits = ["await Pause()", "coin() and await Pause()"] if context["kind"] == "async" else []
        return self.pick(
            "coin()",
            "not coin()",
            "coin() and risk()",
            "coin() or coin() and coin()",
            "0 < risk() < 2",
            "any(coin() for y in range(roll(3)))",
            "(coin() and\n risk())",
            "(risk() if coin() else None) is None",
            *waits,
        )

    def simple(self, context):
        pauses = {
            "plain": [],
            "generator": ["yield", "x = yield risk()", "yield from items()"],
            "async": ["await Pause()", "risk(await Pause(), await Pause())"]
            + ["x = [y async for y in stream()]"],
        }
        self.statement(
            self.pick(
                "x = risk()",
                "x = 1",
                "pass",
                "x = risk() if coin() else 2",
                "x = coin() and risk() or 3",
                "risk(roll(2),\n     roll(3))",
                "x = [risk() for y in range(roll(4)) if coin()]",
                "x = {y: [z for z in items()] for y in range(2)}",
                "x = [tuple(z for z in items()) for y in range(2) for w in range(y)]",
                "assert roll(9)",
                *pauses[context["kind"]] * 2,
            )
        )

    def leave(self, context):
        jumps = ["break", "continue"] * 2 if context.get("in_loop") else []
        self.statement(self.pick("return", "return risk()", "return 1", "raise KeyError", *jumps))

    def otherwise(self, context, chance):
        if self.maybe(chance):
            self.put("else:")
            self.suite(**context)

    def branch(self, context):
        self.statement(f"if {self.test(context)}:")
        self.suite(**context)
        while self.maybe(0.3):
            test = self.test(context)
            self.put(f"elif {test}:", f"elif @ and ({test}):")
            self.suite(**context)
        self.otherwise(context, 0.4)

    def loop(self, context):
        kind = self.pick(
            "for", "while", "forever", "async" if context["kind"] == "async" else "for"
        )
        if kind == "while":
            test = self.pick("coin()", "coin() and risk()", "roll(3) > 0")
            self.put(f"while {test}:", f"while @ and ({test}):")
        elif kind == "forever":
            self.put("while True:", "while @:")
            self.depth += 1
            self.statement("if coin():")
            self.depth += 1
            self.statement("break")
            self.depth -= 2
        else:
            head = "async for" if kind == "async" else "for"
            source = "stream()" if kind == "async" else self.pick("range(roll(4))", "items()")
            self.put(f"{head} i in {source}:", f"{head} i in Turns(lambda: @, {source}):")
        self.suite(**{**context, "in_loop": True})
        self.otherwise(context, 0.2 * (kind != "forever"))

    def attempt(self, context):
        self.statement("try:")
        self.suite(**context)
        errors = self.pick([], [], ["KeyError"], ["KeyError", "ValueError"], ["Exception"])
        for error in errors:
            name = self.pick("", " as error")
            self.put(f"except {error}{name}:", f"except @ and {error}{name}:")
            self.suite(**context)
        self.otherwise(context, 0.3 * bool(errors))
        if not errors or self.maybe(0.3):
            self.put("finally:")
            self.suite(**context)

    def guard(self, context):
        head = "async with" if context["kind"] == "async" and self.maybe() else "with"
        self.statement(f"{head} {self.pick('Guard()', 'Guard() as x', 'Guard(), Guard()')}:")
        self.suite(**context)

    def match(self, context):
        self.statement("match risk(), risk():")
        self.depth += 1
        patterns = self.random.sample(["0, _", "1 | 2, 0", "a, b if a < b", "[int(), 2]"], 2)
        for pattern in patterns + ["_"] * self.maybe():
            self.put(f"case {pattern}:", f"case _ if not @: pass\ncase {pattern}:")
            self.suite(**context)
        self.depth -= 1

    def program(self, functions):
        self.put(PYTHON_PRELUDE, PYTHON_COUNTERS + PYTHON_PRELUDE)
        for _ in range(functions):
            name, kind = self.name("f"), self.pick("plain", "generator", "async")
            self.statement(f"{'async ' * (kind == 'async')}def {name}():")
            self.suite(kind=kind)
            self.put(f"for _ in range({self.pick(0, 1, 2, 30, 30, 30)}): drive({name})")
        self.twin.append(f"for line in {self.counted}: print(line, hits.get(line, 0))")


LUA_PRELUDE = """\
local state = 1
local function roll(sides)
  state = (state * 1103515245 + 12345) % 2147483648
  return (state >> 8) % sides
end
local function coin() return roll(2) == 0 end
local function risk() return roll(9) == 0 and error("risk") or roll(3) end
local function items()
  local left = roll(4)
  return function() left = left - 1; return left >= 0 and risk() or nil end
end
local function guard() return setmetatable({}, {__close = coin}) end
local function spring()
  if roll(6) == 0 then coroutine.yield(roll(3) == 0) end
  return risk()
end
local trap = setmetatable({}, {__index = spring, __newindex = spring, __add = spring})
local parked = {}
local function drive(body)
  local thread = coroutine.create(body)
  repeat local goes_on, is_for_good = coroutine.resume(thread) until not goes_on or is_for_good
  parked[roll(50)] = thread
end
"""

LUA_COUNTERS = """\
local hits = {}
local function hit(line) hits[line] = (hits[line] or 0) + 1; return true end
local function turns(count, step) return function() count(); return step() end end
"""


class Lua(Writer):
    def compounds(self):
        return self.branch, self.branch, self.loop, self.loop, self.attempt, self.guard, self.skip

    def test(self):
        return self.pick(
            "coin()",
            "not coin()",
            "coin() and risk() > 0",
            "coin() or coin() and coin()",
            "coin() and\n risk() == 1",
            "trap.x > 0",
            "trap + 1 > 0 and trap.x < 2",
        )

    def simple(self, _context):
        self.statement(
            self.pick(
                "x = risk()",
                "x = 1",
                "x = coin() and risk() or 3",
                "x = risk() < 2",
                "risk(roll(2),\n     roll(3))",
                "x = {risk(), y = coin()}",
                "x = trap.x",
                "trap.x = trap + 1",
                "coroutine.yield()",
                "x = risk(coroutine.yield(), coroutine.yield())",
            )
        )

    def leave(self, context):
        jumps = ["break", f"goto {context['next']}"] * 2 if context.get("next") else []
        text = self.pick("return", "return risk()", "return 1", "error('left')", *jumps)
        self.statement("x = 0")  # else a test and its `break` are one jump
        self.put(f"do {text} end", f"@; do {text} end")

    def branch(self, context):
        self.statement(f"if {self.test()} then")
        self.suite(**context)
        while self.maybe(0.3):
            test = self.test()
            self.put(f"elseif {test} then", f"elseif @ and ({test}) then")
            self.suite(**context)
        if self.maybe(0.4):
            self.put("else")
            self.suite(**context)
        self.put("end")

    def loop(self, _context):
        label = self.name("next")
        kind = self.pick("numeric", "generic", "while", "repeat")
        end = ("end", None)
        if kind == "numeric":
            self.statement("for i = 1, roll(4) do")
            end = ("end", f"hit({len(self.plain)}) end")
        elif kind == "generic":
            self.put("for i in items() do", "for i in turns(function() @ end, items()) do")
        elif kind == "while":
            test = self.pick("coin()", "coin() and risk() > 0")
            self.put(f"while {test} do", f"while @ and ({test}) do")
        else:
            self.put("repeat")
            end = ("until coin()", "until @ and coin()")
        self.put("do")
        self.suite(next=label)
        self.put(f"end ::{label}::")
        self.put(*end)

    def attempt(self, _context):
        name = self.name("protected")
        self.put(f"do local function {name}()")
        self.suite()
        self.put("end")
        self.statement(f"pcall({name})")
        self.put("end")

    def guard(self, context):
        self.put("do")
        self.statement("local _ <close> = guard()")
        self.suite(**context)
        self.put("end")

    def skip(self, context):
        label = self.name("again")
        self.put(f"do ::{label}::")
        self.suite(**context)
        self.statement(f"if roll(3) == 0 then goto {label} end")
        self.put("end")

    def program(self, functions):
        self.put(LUA_PRELUDE, LUA_COUNTERS + LUA_PRELUDE)
        for _ in range(functions):
            name = self.name("f")
            self.put(f"function {name}()")
            self.suite()
            self.put("end")
            self.put(f"for _ = 1, {self.pick(0, 1, 2, 30, 30, 30)} do drive({name}) end")
        lines = ", ".join(map(str, self.counted))
        self.twin.append(f"for _, n in ipairs {{{lines}}} do print(n .. ' ' .. (hits[n] or 0)) end")


language, seed, functions = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
writer = {"py": Python, "lua": Lua}[language](seed)
writer.program(functions)
for stem, lines in ("program", writer.plain), ("oracle", writer.twin):
    with open(f"{stem}.{language}", "w") as file:
        file.write("\n".join(lines) + "\n")
