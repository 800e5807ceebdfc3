"""Writes the sorted word counts of TEXT into the folder OUT, and prints the seconds it took."""

import sys
import time
from pathlib import Path

import duckdb

# An empty delimiter and quote make each line one field. Lines end at CR as well as at LF.
QUERY = """
COPY (
    SELECT word, count(*)
    FROM (
        SELECT unnest(string_split(replace(replace(line, chr(9), ' '), chr(12), ' '), ' ')) AS word
        FROM read_csv($text, columns = {'line': 'VARCHAR'}, header = false, auto_detect = false,
                      delim = '', quote = '', escape = '', strict_mode = false)
    )
    WHERE word <> ''
    GROUP BY word
    ORDER BY word
) TO $part (FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false)
"""

text, out = map(Path, sys.argv[1:])
out.mkdir()
database = duckdb.connect(config={"temp_directory": str(out / "spill")})
start = time.perf_counter()
database.execute(QUERY, {"text": str(text), "part": str(out / "part-0")})
print(time.perf_counter() - start)
