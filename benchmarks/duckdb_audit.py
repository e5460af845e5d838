"""Computes the figures of `grpotop samples --audit` with DuckDB. It runs in the benchmarks' own environment.

python duckdb_audit.py FOLDER
"""

import json
import sys

import duckdb

LOAD = """
CREATE TABLE samples AS
SELECT hash(filename, prompt) AS grp, hash(completion) AS text, length(completion) AS length, accuracy,
    accuracy + style AS reward
FROM read_parquet(?, filename = true)
"""
INVERTED = """
SELECT count(*) FILTER (lead > 1e-6), count(lead) FROM (
    SELECT max(reward) FILTER (accuracy < 0.5) - min(reward) FILTER (accuracy >= 0.5) AS lead
    FROM samples GROUP BY grp
)
"""
INCONSISTENT = """
SELECT count(*) FILTER (gap > 1e-6), count(*) FROM (
    SELECT max(reward) - min(reward) AS gap FROM samples GROUP BY grp, text HAVING count(*) > 1
)
"""
CORRELATION_AND_SHARE = """
SELECT corr(advantage, length), sum(advantage * accuracy) / sum(advantage * advantage) FROM (
    SELECT (reward - avg(reward) OVER g) / stddev(reward) OVER g AS advantage,
        (accuracy - avg(accuracy) OVER g) / stddev(reward) OVER g AS accuracy,
        length - avg(length) OVER g AS length
    FROM samples WINDOW g AS (PARTITION BY grp)
)
"""

if __name__ == "__main__":
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(LOAD, [f"{sys.argv[1]}/completions/*.parquet"])
    queries = (INVERTED, INCONSISTENT, CORRELATION_AND_SHARE)
    print(json.dumps([figure for query in queries for figure in duckdb.execute(query).fetchone()]))
