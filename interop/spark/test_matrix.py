"""Spark reads and modifies Firn's default output, for every type and layout.

By default a seeded sample of the cases runs. `FIRN_SPARK_MATRIX=all` runs every case.
"""

import itertools
import struct
from dataclasses import dataclass, replace

import pytest


@dataclass(frozen=True)
class ColumnType:
    """Two values in Firn's SQL, and for each a Spark condition on `{}` that matches it."""

    values: tuple[str, str]
    conditions: tuple[str, ...]
    transforms: tuple[str, ...] = ()
    min_version: int = 1


def build_comparable_type(first, second, *transforms):
    return ColumnType((first, second), (f"{{}} = {first}", f"{{}} = {second}"), ("{}", *transforms))


def build_spatial_type(constructor):
    points = [(1, 2), (-170, 60)]
    values = [f"{constructor}('POINT ({x} {y})')" for x, y in points]
    conditions = [f"st_asbinary({{}}) = X'{struct.pack('<BIdd', 1, 1, x, y).hex()}'" for x, y in points]
    return ColumnType(tuple(values), tuple(conditions), min_version=3)


BUCKET = "bucket(3, {})"
DATE_TRANSFORMS = (BUCKET, "years({})", "months({})", "days({})")
UUIDS = ("'10000000-0000-4000-8000-000000000001'", "'f0000000-0000-4000-8000-000000000002'")
TYPES = {
    "boolean": build_comparable_type("true", "false"),
    "int": build_comparable_type("-11", "2147483647", BUCKET, "truncate(10, {})"),
    "bigint": build_comparable_type("-5000000000", "7", BUCKET, "truncate(10, {})"),
    "float": build_comparable_type("cast(-1.5 as float)", "cast('NaN' as float)"),
    "double": build_comparable_type("cast('NaN' as double)", "cast('-Infinity' as double)"),
    "decimal(9,2)": build_comparable_type("-1.28", "14.20", BUCKET, "truncate(50, {})"),
    "decimal(18,2)": build_comparable_type("-1.28", "1234567890123456.78"),
    "decimal(38,10)": build_comparable_type("-1.28", "1234567890123456789012345678.0123456789", BUCKET),
    "string": build_comparable_type("'50% a/b #é'", "'😎 and more than sixteen characters'", BUCKET, "truncate(1, {})"),
    "binary": build_comparable_type("X'00FF'", "X'80'", BUCKET, "truncate(1, {})"),
    # Without the identity transform, whose values Java misreads: see docs/spark.md.
    "fixed(2)": replace(build_comparable_type("X'00FF'", "X'8000'"), transforms=(BUCKET,)),
    "uuid": build_comparable_type(*UUIDS, BUCKET),
    "date": build_comparable_type("date '1500-06-15'", "date '2017-11-16'", *DATE_TRANSFORMS),
    "timestamp_ntz": build_comparable_type(
        "timestamp_ntz '1969-12-31 00:00:00.999999'",
        "timestamp_ntz '2017-11-16 22:31:08'",
        *DATE_TRANSFORMS,
        "hours({})",
    ),
    "timestamp_ltz": build_comparable_type(
        "timestamp_ltz '1969-12-31 23:59:59.999999+00:00'",
        "timestamp_ltz '2017-11-16 14:31:08-08:00'",
        "days({})",
        "hours({})",
    ),
    "variant": ColumnType(
        ("""parse_json('{"a": 1, "b": {"c": "x"}, "d": [1.5, 2]}')""", """parse_json('{"a": "mixed", "e": null}')"""),
        ("try_variant_get({}, '$.a', 'int') = 1", "variant_get({}, '$.a', 'string') = 'mixed'"),
        min_version=3,
    ),
    "geometry": build_spatial_type("st_geomfromtext"),
    "geography": build_spatial_type("st_geogfromtext"),
    "unknown": ColumnType(("null", "null"), (), min_version=3),
}


@dataclass(frozen=True)
class ColumnTemplate:
    """Templates for a column's type and its value in Firn's SQL, and for the path to that value in Spark's."""

    type_: str = "{}"
    value: str = "{}"
    path: str = "{}"
    partition_term: str | None = None


NESTED_COLUMNS = [
    ColumnTemplate("struct<k: int, v: {}>", "named_struct('k', 1, 'v', {})", "{}.v"),
    ColumnTemplate("array<{}>", "[{}]", "{}[0]"),
    ColumnTemplate("map<string, {}>", "map('k', {})", "{}['k']"),
]
MODES = [(1, "copy-on-write"), (2, "copy-on-write"), (2, "merge-on-read"), (3, "copy-on-write"), (3, "merge-on-read")]
ROW_COUNT = 120


def list_cases():
    """Yields every type in every layout, cycling through the format versions and delete modes."""
    modes = itertools.cycle(MODES)
    for name, type_ in TYPES.items():
        layouts = {
            "plain": [ColumnTemplate()],
            # A list or a map of `unknown` can only be null.
            "nested": NESTED_COLUMNS[:1] if name == "unknown" else NESTED_COLUMNS,
            "partitioned": [ColumnTemplate(partition_term=term) for term in type_.transforms],
        }
        for layout, columns in layouts.items():
            if columns:
                version, mode = next(mode for mode in modes if mode[0] >= type_.min_version)
                yield f"{name}-{layout}", (name, columns, version, mode)


CASES = dict(list_cases())


@pytest.mark.sample(CASES, always=["variant-plain", "uuid-plain", "uuid-partitioned"], count=2)
def test_spark_reads_and_changes(table, case):
    type_name, columns, version, mode = case
    type_ = TYPES[type_name]
    columns_by_name = {f"c{index}": column for index, column in enumerate(columns)}
    definitions = ", ".join(f"{name} {column.type_.format(type_name)}" for name, column in columns_by_name.items())
    terms = ", ".join(
        column.partition_term.format(name) for name, column in columns_by_name.items() if column.partition_term
    )
    table.run_firn(
        f"""create table {{t}} (id int, n int, {definitions}) {f"partitioned by ({terms})" if terms else ""}
            tblproperties ('format-version'='{version}', 'write.delete.mode'='{mode}', 'write.update.mode'='{mode}')"""
    )
    # A row has the values of `id % 3`. The second commit is long enough for a dictionary.
    values = [", ".join(column.value.format(value) for column in columns) for value in type_.values]
    values.append(", ".join(["null"] * len(columns)))
    for ids in (range(3), range(3, ROW_COUNT)):
        table.run_firn("insert into {t} values " + ", ".join(f"({id_}, 0, {values[id_ % 3]})" for id_ in ids))
    written = table.run_firn("select * from {t} order by id")

    assert table.run_spark("select sum(id) from {t}") == [(sum(range(ROW_COUNT)),)]
    assert table.run_spark("select count(*) from {t}") == [(ROW_COUNT,)]
    expected_ids = {"c0 is null": [row[0] for row in written if row[2] is None]}
    for name, column in columns_by_name.items():
        for remainder, condition in enumerate(type_.conditions):
            expected_ids[condition.format(column.path.format(name))] = list(range(remainder, ROW_COUNT, 3))
    # One query, in which each condition is pushed down to a separate scan.
    scans = [f"select {index}, id from {{t}} where {condition}" for index, condition in enumerate(expected_ids)]
    actual = table.run_spark(" union all ".join(scans))
    for index, (condition, ids) in enumerate(expected_ids.items()):
        assert sorted(id_ for scan, id_ in actual if scan == index) == ids, condition

    table.run_spark("delete from {t} where id in (1, 6)")
    table.run_spark("update {t} set n = 1 where id in (0, 7, 8)")
    table.run_spark("call system.rewrite_data_files(table => '{t}', options => map('rewrite-all', 'true'))")
    # Spark has now decoded every value and written it again.
    expected = [(id_, int(id_ in (0, 7, 8)), *rest) for id_, _, *rest in written if id_ not in (1, 6)]
    assert table.run_firn("select * from {t} order by id") == expected


@pytest.mark.parametrize("type_name", ["time", "timestamp_ns", "timestamptz_ns"])
def test_spark_rejects_a_table_with_an_unsupported_type(table, type_name):
    table.run_firn(f"create table {{t}} (id int, c {type_name}); insert into {{t}} (id) values (1)")
    with pytest.raises(Exception, match="does not support time fields|unsupported type to Spark"):
        table.run_spark("select sum(id) from {t}")
    assert table.apply_with_firn("alter table {t} drop column c").num_rows == 1
