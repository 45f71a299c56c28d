"""Keeps CPython busy in bytecode and in its C modules, for so many seconds of CPU time or five."""

import json
import random
import re
import sys
import time
import zlib
from collections import Counter


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def process_orders(generator: random.Random) -> int:
    orders = [{"id": number, "item": f"part-{generator.randrange(500)}",
               "prices": [generator.random() for _ in range(5)]} for number in range(2000)]
    text = json.dumps(orders)
    parsed = sorted(json.loads(text), key=lambda order: float(sum(order["prices"])))
    items = Counter(re.findall(r"part-\d+", text))
    return len(parsed) + len(items) + len(zlib.compress(text.encode(), 1))


def main() -> None:
    generator = random.Random(1)
    seconds = float(sys.argv[1]) if sys.argv[1:] else 5
    while time.process_time() < seconds:
        process_orders(generator)
        fibonacci(24)


if __name__ == "__main__":
    main()
