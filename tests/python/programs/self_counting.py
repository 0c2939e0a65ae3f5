"""Starts and stops counting while frames are paused where no call can pause them: at function
entries, resumptions and backward jumps, by other threads and by signals. Each `hits` line begins a
block and counts itself, with no chance for a pause in between.

Prints a JSON list: for each trace that it wrote, how often each such line ran meanwhile.
"""

import _thread
import functools
import json
import signal
import sys
import threading

import blockpipe

hits = [0] * 7
rounds = []
running = True


def joins(number):
    try:
        abs(number)
    except TypeError:
        pass
    else:
        number = 1 if number else 2
    hits[0] += 1


def entered_straight_into_a_loop(left, trip):
    while True:
        hits[1] += 1
        left.pop()
        _ = +trip


def resumes(trip):
    for _ in range(3):
        hits[2] += 1
        turns = 0
        yield
        while True:
            hits[3] += 1
            _ = +trip
            turns += 1
            if turns == 2:
                break


def step(trip):
    for number in range(2):
        hits[4] += 1
        _ = +trip
        joins(number)
        _ = +trip
    for _ in resumes(trip):
        hits[5] += 1
        _ = +trip
    left = [1, 2, 3]
    try:
        _ = +trip
        entered_straight_into_a_loop(left, trip)
    except IndexError:
        hits[6] += 1


def begin():
    path = f"{len(rounds)}.nettrace"
    return hits[:], blockpipe.record(path, counts="blocks")


def end(before, recording):
    after, _ = hits[:], recording.stop()
    rounds.append([now - then for now, then in zip(after, before, strict=True)])


def by_threads():
    global running

    def work():
        while running:
            step(0)

    sys.setswitchinterval(1e-5)
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for _ in range(12):
        started = begin()
        while hits[6] < started[0][6] + 20:
            pass
        end(*started)
    running = False


class Trip:
    """`+trip` makes a signal pending, without the check for signals that follows a call."""

    __pos__ = staticmethod(functools.partial(_thread.interrupt_main, signal.SIGUSR1))


def by_signals():
    signals, started, first = 0, None, 0

    def handle(_number, _frame):
        nonlocal signals, started
        signals += 1
        if signals == first:
            started = begin()
        elif signals == 2 * first + 1:
            end(*started)

    signal.signal(signal.SIGUSR1, handle)
    for first in range(1, 14):
        signals = 0
        while signals <= 2 * first:
            step(Trip())


def by_interrupts():
    signals, fatal = 0, 0

    def handle(_number, _frame):
        nonlocal signals
        signals += 1
        if signals == fatal:
            raise KeyboardInterrupt

    signal.signal(signal.SIGUSR1, handle)
    started = begin()
    for fatal in range(1, 20):  # noqa: B007 - the handler reads it
        signals = 0
        try:
            step(Trip())
        except KeyboardInterrupt:
            pass
    end(*started)


blockpipe.start()  # its imports would let other threads run
globals()[sys.argv[1]]()
print(json.dumps(rounds))
