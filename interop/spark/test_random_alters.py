"""Runs seeded random ALTER statements in Spark and Firn, which must produce the same schema or both fail."""

import random
import re
from collections import Counter

import pytest

CREATE = """create table {} (id int not null, a int, b float, c decimal(9,2), d string not null, e date,
    s struct<a: int, b: string, t: struct<x: float, y: int>>, xs array<struct<a: int, b: float>>,
    ns array<int>, m map<struct<k: int>, struct<a: int, b: string>>)
    partitioned by (bucket(4, a))"""
NAMES = ["a", "b", "c", "n", "p", "q", "x", "a_bucket"]
TYPES = ["int", "bigint", "float", "double", "decimal(12,2)", "decimal(12,4)", "string", "date", "timestamp_ntz"]
NESTED_TYPES = ["struct<p: int, q: struct<x: float>>", "array<struct<p: int>>", "map<string, struct<q: int>>"]


def get_children(type_):
    match type_:
        case {"type": "struct"}:
            return [(field["name"], field["type"]) for field in type_["fields"]]
        case {"type": "list"}:
            return [("element", type_["element"])]
        case {"type": "map"}:
            return [("key", type_["key"]), ("value", type_["value"])]
    return []


def walk_paths(type_, prefix=()):
    for name, child in get_children(type_):
        yield (*prefix, name), child
        yield from walk_paths(child, (*prefix, name))


def generate_clause(rng, schema):
    all_paths = list(walk_paths(schema))
    path, _ = rng.choice(all_paths) if rng.random() < 0.95 else (("missing",), None)
    column = ".".join(path)
    siblings = [other[-1] for other, _ in all_paths if other[:-1] == path[:-1]] or ["id"]
    position = rng.choice(["first", f"after {rng.choice(siblings)}"])
    added = ".".join([*(path if rng.random() < 0.2 else path[:-1]), rng.choice(NAMES)])
    return rng.choice(
        [
            f"add column {added} {rng.choice(TYPES + NESTED_TYPES)}",
            f"add column {added} {rng.choice(TYPES)} comment 'new' {position}",
            f"add column {added} int not null",
            f"drop column {column}",
            f"rename column {column} to {rng.choice(NAMES)}",
            f"alter column {column} type {rng.choice(TYPES)}",
            f"alter column {column} type {rng.choice(['bigint', 'double', 'decimal(12,2)'])}",
            f"alter column {column} {position}",
            f"alter column {column} comment 'c{rng.randrange(9)}'",
            f"alter column {column} drop not null",
        ]
    )


def read_current_schema(firn, table):
    metadata = firn.metadata(table)
    schema = next(s for s in metadata["schemas"] if s["schema-id"] == metadata["current-schema-id"])
    return {"type": "struct", "fields": schema["fields"], "last-column-id": metadata["last-column-id"]}


def is_documented_difference(clause, firn_error, spark_error):
    """Whether docs/spark.md lists this difference. Exactly one of the two error messages is empty."""
    renames_to_itself = re.fullmatch(r"rename column (\S+\.)?(\w+) to \2", clause)
    return (
        "empty struct" in firn_error
        or re.search(r"cannot comment on \S+\.(element|value)", firn_error)
        or (renames_to_itself and "FIELD_ALREADY_EXISTS" in spark_error)
        or (clause.startswith("add column") and "is not a struct" in spark_error)
    )


@pytest.mark.parametrize("seed", range(4))
def test_spark_and_firn_produce_the_same_schema_or_both_fail(firn, spark, seed):
    rng = random.Random(seed)
    outcomes = Counter()
    firn_table = f"alters_firn_{seed}"
    spark_table = f"alters_spark_{seed}"
    firn.sql(CREATE.format(firn_table))
    spark.sql(CREATE.format(spark_table))
    assert read_current_schema(firn, firn_table) == read_current_schema(firn, spark_table)
    for _ in range(100):
        before = {table: firn.metadata_file(table) for table in (firn_table, spark_table)}
        clause = generate_clause(rng, read_current_schema(firn, firn_table))
        result = firn.run("sql", f"alter table {firn_table} {clause}", check=False)
        assert result.returncode in (0, 1), clause
        firn_error = result.stderr.decode() if result.returncode else ""
        spark_error = ""
        try:
            spark.sql(f"alter table {spark_table} {clause}")
        except Exception as error:
            spark_error = str(error)
        if bool(firn_error) == bool(spark_error):
            assert read_current_schema(firn, firn_table) == read_current_schema(firn, spark_table), clause
            outcomes["rejected" if firn_error else "applied"] += 1
            continue
        assert is_documented_difference(clause, firn_error, spark_error), (
            f"{clause}\nFirn: {firn_error}\nSpark: {spark_error[:500]}"
        )
        # Undo the commit, so that the two tables stay identical.
        for table, version in before.items():
            if (latest := firn.metadata_file(table)) != version:
                latest.unlink()
                for hint in latest.parent.glob("*version-hint.text*"):
                    hint.unlink()
    assert min(outcomes["rejected"], outcomes["applied"]) >= 20, outcomes
