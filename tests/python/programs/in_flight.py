"""Counting begins and ends deep inside frames of every kind, and in every kind of instruction."""

import functools


class Truthy:
    def __init__(self, action):
        self.action = action

    def __bool__(self):
        self.action()
        return True


class Once:
    """Calls `action` from inside the loop's FOR_ITER, which then goes on or ends."""

    def __init__(self, action, items):
        self.action, self.items = action, items

    def __iter__(self):
        return self

    def __next__(self):
        action, self.action = self.action, None
        if action:
            action()
        if not self.items:
            raise StopIteration
        return self.items.pop()


def in_loop_that_goes_on(action):
    total = 0
    for item in Once(action, [1, 2]):
        total += item
    return total


def in_loop_that_ends(action):
    for _ in Once(action, []):
        print("never")


def in_condition(action):
    if Truthy(action):
        action = None
    return action


def yields_after(action):
    for step in range(3):
        if step == 1:
            action()
        yield step


def in_generator(action):
    for _ in yields_after(action):
        pass


def in_delegation(action):
    def outer():
        yield from yields_after(action)

    list(outer())


def in_throw(action):
    def inner():
        try:
            yield
        except KeyError:
            action()
        yield

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.throw(KeyError())
    list(generator)


def in_handler(action):
    try:
        raise KeyError
    except KeyError:
        action()
    return None if action else 1


def in_recursion(action, depth=3):
    if depth:
        in_recursion(action, depth - 1)
    else:
        action()
    for _ in range(depth):
        pass


def before_a_failure(action):
    try:
        if action:
            action()
            {}.popitem()
        print("never")
    except KeyError:
        pass


def in_loop_without_branches(action):
    actions = [action, int, int]
    try:
        while True:
            actions.pop(len(actions) // 2)()
    except IndexError:
        pass


PLACES = [value for name, value in list(globals().items()) if name.startswith(("in_", "before_"))]


def inside_all(action):
    for place in PLACES:
        action = functools.partial(place, action)
    action()


def run(begin, end):
    suspended = [yields_after(int) for _ in range(3)]
    next(suspended[0])
    inside_all(begin)
    inside_all(int)
    list(suspended[0])
    next(suspended[1])
    inside_all(end)
