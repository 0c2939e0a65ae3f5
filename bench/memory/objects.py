"""objects.py ROUNDS: makes objects, strings and JSON, and keeps a part of them for a while."""

import json
import sys
from collections import deque


class Order:
    def __init__(self, number: int) -> None:
        self.number = number
        self.name = f"order {number}"
        self.items = [(f"item {index}", index * 0.5) for index in range(number % 5)]

    def describe(self) -> str:
        return json.dumps({"number": self.number, "name": self.name.title(), "items": self.items})


def main(rounds: int) -> None:
    recent: deque[object] = deque(maxlen=5000)
    for number in range(rounds * 1000):
        order = Order(number)
        recent.append((order, json.loads(order.describe())))


main(int(sys.argv[1]))
