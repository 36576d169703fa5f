"""A numpy and pandas job with a slow function and two caches that only grow."""

import numpy as np  # type: ignore[import]
import pandas as pd  # type: ignore[import]

history: list[np.ndarray] = []
receipts: list[dict[str, object]] = []


def checksum(orders: pd.DataFrame) -> int:
    total = 0
    for cents in orders["cents"].tolist():
        total = (total * 31 + cents**2 + sum(divmod(cents, 97))) % 1_000_003
    return total


def remember(orders: pd.DataFrame) -> None:
    history.append(np.tile(orders["cents"].to_numpy(), 2))


def file_receipts(day: int) -> None:
    for number in range(2000):
        receipts.append({"day": day, "text": f"receipt {number} of day {day}"})


def main() -> None:
    random = np.random.default_rng(1)
    for day in range(100):
        columns = {
            "shop": random.integers(50, size=50_000),
            "cents": random.integers(9999, size=50_000),
        }
        orders = pd.DataFrame(columns)
        orders.groupby("shop").sum()
        checksum(orders)
        remember(orders)
        file_receipts(day)
    print(len(history), "days and", len(receipts), "receipts")


if __name__ == "__main__":
    main()
