"""Builds records, sends them through JSON, and groups and sorts them."""

import json
import os
import random
from typing import Any

ROUNDS = 7
RECORDS_PER_ROUND = 6000
KEPT_ROUNDS = 4

Record = dict[str, Any]


def make_record(generator: random.Random, number: int) -> Record:
    return {
        "id": number,
        "customer": f"customer-{generator.randrange(2000)}",
        "note": "lorem ipsum " * generator.randrange(12),
        "items": [{"sku": f"sku-{number + i}", "cents": number * i} for i in range(number % 6)],
    }


def main() -> None:
    generator = random.Random(1)
    history: list[dict[str, list[Record]]] = []
    checksum = 0
    for _ in range(max(1, int(ROUNDS * float(os.environ.get("BENCH_SCALE", 1))))):
        text = json.dumps([make_record(generator, n) for n in range(RECORDS_PER_ROUND)])
        groups: dict[str, list[Record]] = {}
        for record in sorted(json.loads(text), key=lambda r: (r["customer"], r["id"])):
            record["words"] = record["note"].title().split()
            groups.setdefault(record["customer"], []).append(record)
        history = [groups, *history][:KEPT_ROUNDS]
        checksum += len(text) + len(groups)
    print(checksum)


main()
