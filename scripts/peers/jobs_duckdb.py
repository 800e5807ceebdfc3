"""The benchmark's jobs in DuckDB. The arguments are SCRATCH and, optionally, a limit in MiB."""

import sys
from pathlib import Path

import duckdb
from serving import serve

# An empty delimiter and quote make each line one field. Lines end at CR as well as at LF.
LINES = """read_csv($text, columns = {'line': 'VARCHAR'}, header = false, auto_detect = false,
    delim = '', quote = '', escape = '', strict_mode = false)"""
ORDERS = """read_csv($orders, header = false, auto_detect = false,
    columns = {'customer': 'BIGINT', 'cents': 'BIGINT', 'day': 'VARCHAR', 'item': 'VARCHAR'})"""
CUSTOMERS = """read_csv($customers, header = false, auto_detect = false,
    columns = {'customer': 'BIGINT', 'name': 'VARCHAR', 'country': 'VARCHAR'})"""


def word_count(text: str, out: str) -> None:
    words = "unnest(string_split(replace(replace(line, chr(9), ' '), chr(12), ' '), ' '))"
    query = f"""SELECT word, count(*) FROM (SELECT {words} AS word FROM {LINES})
        WHERE word <> '' GROUP BY word ORDER BY word"""
    write(query, out, text=text)


def sort(records: str, out: str) -> None:
    columns = "{'key': 'VARCHAR', 'rest': 'VARCHAR'}"
    query = f"""FROM read_csv($records, columns = {columns}, header = false, auto_detect = false,
        delim = '\t', quote = '', escape = '') ORDER BY key"""
    write(query, out, records=records)


def join(customers: str, orders: str, out: str) -> None:
    # Amounts that are only passed on are quicker left as text.
    texts = ORDERS.replace("'cents': 'BIGINT'", "'cents': 'VARCHAR'")
    query = f"FROM {CUSTOMERS} AS c JOIN {texts} AS o USING (customer)"
    write(query, out, customers=customers, orders=orders)


def grouped_sum(orders: str, out: str) -> None:
    write(f"SELECT customer, sum(cents) FROM {ORDERS} GROUP BY customer", out, orders=orders)


def write(query: str, out: str, **files: str) -> None:
    Path(out).mkdir()
    options = "FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false"
    database.execute(f"COPY ({query}) TO $part ({options})", files | {"part": f"{out}/part-0"})


database = duckdb.connect(config={"temp_directory": sys.argv[1], "preserve_insertion_order": False})
database.execute("SET enable_progress_bar = false")
for limit in sys.argv[2:]:
    database.execute(f"SET memory_limit = '{int(limit)}MiB'")
serve(word_count, sort, join, grouped_sum)
