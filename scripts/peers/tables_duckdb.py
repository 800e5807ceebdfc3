"""Writes CUSTOMERS customers, and ORDERS orders twice over, as CSV files in FOLDER."""

import sys

import duckdb

folder, customers, orders = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
# From 0 to 1. As an exponent it gives Zipf's law: a twentieth of the orders are one customer's.
share = "(hash(i) >> 11) / 2 ^ 53"
keys = {"uniform": f"1 + {share} * {customers}", "skewed": f"pow({customers}, {share})"}
tables = {
    "customers": f"""SELECT i + 1, 'Customer ' || left(md5(i::VARCHAR), 8), 'C' || hash(i) % 200
        FROM range({customers}) AS rows(i) ORDER BY hash(i)""",
} | {
    name: f"""SELECT floor({key})::BIGINT, hash(i + {orders}) % 100000,
            DATE '2020-01-01' + (hash(i + {2 * orders}) % 2000)::INTEGER,
            'item-' || hash(i + {3 * orders}) % 50000
        FROM range({orders}) AS rows(i)"""
    for name, key in keys.items()
}
for name, query in tables.items():
    duckdb.execute(f"COPY ({query}) TO $file (HEADER false)", {"file": f"{folder}/{name}.csv"})
