"""The same statements return the same rows in Firn and in DuckDB."""

import random
from decimal import Decimal

import pyarrow as pa
import pytest

COLUMNS = "Id int, k int, d double, m decimal(9, 2), s string, day date, r struct(a int, b string), xs int[]"

QUERIES = [
    "select * from t order by id",
    "select ID, R.A, r['b'], xs[1], xs[-1], r.* from t where r.a > 1 or r is null order by id",
    "select k, count(*), count(distinct s), sum(m), min(day), max(r.b) from t group by all order by k",
    "select k, s, sum(id) from t group by rollup (k, s) order by all",
    "select k, grouping(k), sum(id::bigint) filter (where d > 0) from t group by cube (k) order by 2, 1",
    "select d, count(*) from t group by d order by d",
    "select id from t order by d nulls first, id limit 20 offset 30",
    "select id, sum(k::bigint) over (partition by s order by id rows 2 preceding) from t order by id",
    "select id, rank() over w, lag(s) over w from t window w as (order by id) order by id",
    "select id from t qualify row_number() over (partition by k order by id) = 1 order by id",
    "select distinct on (k) k, id from t order by k, id",
    "select a.id, b.id from t a join t b on a.r.a = b.k and a.day < b.day where b.s like 'a%' order by all",
    "select k, a.s, b.d from (select k, s from t where id < 9) a full join t b using (k) order by all",
    "select a.id, b.id from t a left join t b on a.d = b.d and b.id < 12 order by all",
    "select id from t where k not in (select r.a from t where id < 4) order by id",
    "select id from t o where exists (select 1 from t i where i.k = o.k and i.m > o.m) order by id",
    "select id, (select max(i.m) from t i where i.s = o.s) from t o order by id",
    "select id from t where m > all (select m from t where k = 1 and m < 1) order by id",
    "select id, x from t, unnest(xs) u(x) order by all",
    "select k from t except select r.a from t where id < 9 order by 1",
    "select k, s from t where id < 5 union all by name select s, id from t where id < 3 order by all",
    "select id, coalesce(d, 0.5), nullif(k, 1), case when m < 0 then -m else m * k end from t order by id",
    "select id, if(k > 1, 'big', s), s || r.b, upper(s), length(s), substring(s from 2 for 1) from t order by id",
    "select id, year(day), extract(month from day), cast(day + interval 1 month as date) from t order by id",
    "select id, k in (1, null), k between 1 and r.a, s is distinct from r.b, k % 2 from t order by id",
    "select k as id, id as k from t order by t.id, k",
    "select k, s from t except all select r.a, r.b from t order by all",
    "select d from t intersect all select d from t where id > 10 order by 1",
    "select k + 1, count(*) from t group by cube (k + 1) order by all",
    "select id, sum(d) over w, avg(d) over w from t window w as (order by id rows 1 preceding) order by id",
    "select id, count(*) over (order by day range interval 1 month preceding), mod(-id, 3) from t order by id",
    "select id, k not in (select r.a from t i where i.s = o.s) from t o order by id",
    "with recursive c(n) as (select k from t where k = 1 union select id from t join c on k = n) from c order by n",
    "with c as (select k, count(*) as n from t group by k) select * from c where n = (select max(n) from c) order by k",
]

CHANGES = [
    "update t set m = m * 2, s = r.b where k in (select k from t where d > 1)",
    "delete from t where d <> 0.5 and id % 3 = 0",
    "update t set r = {'a': id, 'b': s}, xs = [k, null] where not (day > '2000-01-01')",
    "insert into t (id, s) select id + 100, s from t where s >= 'ab'",
    "delete from t where s not in ('a', 'ab')",
]


def generate_setup_statements(columns: str) -> list[str]:
    rng = random.Random(7)
    choices = [
        ["0", "1", "2", "3"],
        ["0.5", "-1e300", "1e-300", "'NaN'::double", "'Infinity'::double", "0"],
        ["0.01", "-12.50", "99.99"],
        ["''", "'a'", "'ab'", "'Ünï'"],
        ["date '1969-12-31'", "date '2024-01-31'", "date '2024-02-29'"],
        ["{'a': 1, 'b': 'a'}", "{'a': 2, 'b': null}", "{'a': null, 'b': 'z'}"],
        ["[]", "[1]", "[2, null, 3]"],
    ]
    rows = [f"({n}, {', '.join(rng.choice([*values, 'null']) for values in choices)})" for n in range(60)]
    inserts = [f"insert into t values {', '.join(rows[start : start + 20])}" for start in range(0, 60, 20)]
    return [f"create table t ({columns})", *inserts]


def normalize_value(value):
    """Normalizes numbers, because the engines return different numeric types and NaN must equal itself."""
    return repr(float(value) + 0.0) if isinstance(value, int | float | Decimal) else value


def query_firn(firn, query):
    table = pa.ipc.open_stream(firn.run("sql", "--format", "arrow", query).stdout).read_all()
    return list(
        zip(*([normalize_value(value) for value in column.to_pylist()] for column in table.columns), strict=True)
    )


def query_duckdb(duckdb_connection, query):
    return [tuple(map(normalize_value, row)) for row in duckdb_connection.execute(query).fetchall()]


@pytest.fixture
def identical_tables(firn, duckdb_connection):
    firn.sql(";".join(generate_setup_statements(COLUMNS.replace("int[]", "array<int>"))))
    duckdb_connection.execute(";".join(generate_setup_statements(COLUMNS)))


def test_queries_match_duckdb(firn, duckdb_connection, identical_tables):
    for query in QUERIES:
        assert query_firn(firn, query) == query_duckdb(duckdb_connection, query), query


def test_row_changes_match_duckdb(firn, duckdb_connection, identical_tables):
    for change in CHANGES:
        firn.sql(change)
        duckdb_connection.execute(change)
        assert query_firn(firn, QUERIES[0]) == query_duckdb(duckdb_connection, QUERIES[0]), change


SIZES = {"tiny": 5, "small": 40, "medium": 300, "large": 12_000}


def generate_join_query(rng: random.Random) -> str:
    """Each join has `id` on one side, which is unique, so that results stay small."""
    joins = f"{rng.choice(list(SIZES))} t0"
    predicates = ["true"]
    count = rng.randint(2, 5)
    for n in range(1, count):
        other = f"t{rng.randrange(n)}"
        key = rng.choice(["id", "a", "b"])
        on = rng.choice([f"t{n}.id = {other}.{key}", f"t{n}.id = {other}.{key} + 1", f"t{n}.{key} = {other}.id"])
        on += rng.choice(["", "", f" and t{n}.a <> t0.b", f" and t{n}.b = t{n - 1}.b", f" and t{n}.id < 20"])
        joins += f" {rng.choice(['', '', '', '', 'left', 'right', 'full'])} join {rng.choice(list(SIZES))} t{n} on {on}"
    for _ in range(rng.randrange(3)):
        first_alias = f"t{rng.randrange(count)}"
        second_alias = f"t{rng.randrange(count)}"
        table = rng.choice(list(SIZES))
        exists = f"exists (select 1 from {table} x where x.id = {first_alias}.a and x.b <> {second_alias}.b)"
        member = (
            f"{first_alias}.b {rng.choice(['', 'not'])} in (select a from {table} where id < {rng.choice([3, 30])})"
        )
        predicates.append(
            rng.choice(
                [exists, f"not {exists}", f"({exists} or {second_alias}.id < 9)", member, f"{first_alias}.id < 25"]
            )
        )
    sums = ", ".join(f"sum(t{n}.id) as s{n}" for n in range(count))
    return f"select count(*) as n, {sums} from {joins} where {' and '.join(predicates)}"


def test_random_joins_match_duckdb(firn, duckdb_connection):
    columns = "n as id, nullif(n * 7 % 401, 14) as a, nullif(n % 13, 5) as b"
    tables = "".join(f"create table {t} as select {columns} from range({size}) r(n);" for t, size in SIZES.items())
    duckdb_connection.execute(tables)
    rng = random.Random(11)
    queries = [generate_join_query(rng) for _ in range(80)]
    for query, row in zip(queries, firn.sql(tables + ";".join(queries)), strict=True):
        assert [tuple(row.values())] == duckdb_connection.execute(query).fetchall(), query
