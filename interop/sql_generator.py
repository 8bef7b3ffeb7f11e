"""Random tables and statements whose results are fully determined, in SQL that both Firn and DuckDB parse.

Where docs/sql.md lists a difference from DuckDB, a comment such as `/*duckdb:trunc*/` holds the text that gives DuckDB
Firn's meaning. Quotients and averages are approximate in DuckDB, so they appear only in a statement's select list.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

LITERALS = {
    "int": ["0", "1", "2", "3", "5", "-1", "-7", "10"],
    "decimal": ["0.0", "1.5", "2.25", "-0.75", "10.10", "3.00", "0.07"],
    "double": ["0e0", "0.5e0", "-1.25e0", "3e0", "1024e0"],
    "string": ["''", "'a'", "'ab'", "'B'", "'b c'", "'é'"],
    "date": ["date '2024-02-29'", "date '2024-03-01'", "date '2023-12-31'", "date '1969-12-31'", "date '2400-01-31'"],
    "timestamp": [
        "timestamp '2024-03-01 00:00:00'",
        "timestamp '2024-03-01 09:30:00'",
        "timestamp '2024-02-29 23:59:59.5'",
        "timestamp '1969-12-31 12:00:00.25'",
        "timestamp '2400-01-31 06:00:00'",
    ],
    "boolean": ["true", "false"],
}
# Only tables hold these values.
EXTREMES = {
    "double": ["cast('NaN' as double)", "cast('Infinity' as double)", "cast('-Infinity' as double)"],
}
TYPES = list(LITERALS)
SQL_TYPES = {name: name for name in TYPES} | {"int": "bigint", "decimal": "decimal(12, 2)"}
# Each column's name, its type in the generator, and its type in DDL.
COLUMNS = [
    ("k", "int", "int"),
    ("n", "int", "bigint"),
    ("m", "decimal", "decimal(9, 2)"),
    ("f", "double", "double"),
    ("s", "string", "string"),
    ("d", "date", "date"),
    ("ts", "timestamp", "timestamp"),
    ("b", "boolean", "boolean"),
]
# Each table's clauses in Firn, so that pruning and both ways of deleting take part.
TABLES = {
    "t": "",
    "u": "partitioned by (bucket(2, k)) tblproperties ('write.delete.mode' = 'merge-on-read')",
    "v": "partitioned by (years(d)) tblproperties ('format-version' = '3', 'write.update.mode' = 'merge-on-read')",
}
# A statement takes no further subquery or join once it has this many relations.
MAX_RELATIONS = 3
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]


@dataclass(frozen=True)
class Column:
    sql: str
    type: str


@dataclass(frozen=True)
class Scope:
    columns: Sequence[Column]
    outer: Sequence[Column] = ()
    # How many more levels of subqueries may follow.
    query_depth: int = 0


@dataclass(frozen=True)
class Statement:
    sql: str
    is_ordered: bool = False
    # The table that an UPDATE or a DELETE changes.
    target: str | None = None


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.alias_count = 0
        self.global_aggregate_count = 0
        # Whether the current statement has a form for which DuckDB 2.0 is known to give a wrong answer.
        self.has_duckdb_defect = False

    def generate_rows(self) -> list[str]:
        """The rows of one table, as `VALUES` tuples. The first value is a unique ID."""
        rows = []
        for row_id in range(self.random.choice([0, 1, 4, 7, 9, 9, 12])):
            values = [self.generate_cell(column_type) for _, column_type, _ in COLUMNS]
            struct = "null" if self.chance(0.2) else f"{{'a': {self.generate_cell('int')}}}"
            rows.append(f"({row_id}, {', '.join(values)}, {struct})")
        return rows

    def generate_cell(self, column_type: str) -> str:
        return "null" if self.chance(0.2) else self.choose(LITERALS[column_type] + EXTREMES.get(column_type, []))

    def generate_statement(self) -> Statement:
        while True:
            self.alias_count = 0
            self.has_duckdb_defect = False
            statement = self.generate_any_statement()
            if not self.has_duckdb_defect:
                return statement

    def generate_any_statement(self) -> Statement:
        scope = Scope([], query_depth=self.random.choice([0, 1, 1, 1, 2]))
        if self.chance(0.12):
            return self.generate_change(scope)
        types = self.choose_types()
        if self.chance(0.25):
            return Statement(self.generate_select(scope, types, has_approximate_column=True))
        sql = self.generate_query(scope, types, can_limit=False)
        if self.chance(0.3):
            return Statement(sql + self.generate_order_and_limit(len(types)), is_ordered=True)
        if self.chance(0.1):
            sql = f"with w as ({sql}) select x.* from w x left join w y on x.c0 {self.choose(COMPARISONS)} y.c0"
        return Statement(sql)

    def generate_change(self, scope: Scope) -> Statement:
        table = self.choose(list(TABLES))
        scope = replace(scope, columns=list_table_columns(table))
        condition = self.generate_predicate(scope, 2)
        if self.chance(0.5):
            return Statement(f"delete from {table} where {condition}", target=table)
        name, column_type, sql_type = self.random.choice(COLUMNS)
        value = self.generate_expression(scope, column_type, 2)
        return Statement(f"update {table} set {name} = cast({value} as {sql_type}) where {condition}", target=table)

    # Queries. Each has the columns c0, c1 and so on, of the given types.

    def generate_query(self, scope: Scope, types: Sequence[str], can_limit: bool = True) -> str:
        if self.alias_count < MAX_RELATIONS and self.chance(0.12):
            operator = self.choose(["union", "union all", "intersect", "intersect all", "except", "except all"])
            # The other side may have types that only convert to these.
            other_types = [self.choose_convertible_type(column_type) for column_type in types]
            count_before = self.global_aggregate_count
            sides = [self.generate_select(scope, types), self.generate_select(scope, other_types)]
            # In a correlated set operation, DuckDB loses the row of a global aggregate that has no input.
            self.has_duckdb_defect |= bool(scope.outer) and self.global_aggregate_count > count_before
            self.random.shuffle(sides)
            sql = f" {operator} ".join(sides)
        else:
            sql = self.generate_select(scope, types)
        return sql + self.generate_order_and_limit(len(types)) if can_limit and self.chance(0.12) else sql

    def generate_order_and_limit(self, column_count: int) -> str:
        keys = [f"{position}{self.generate_direction()}" for position in range(1, column_count + 1)]
        self.random.shuffle(keys)
        return f" order by {', '.join(keys)}{self.choose(['', ' limit 1', ' limit 3', ' limit 2 offset 1'])}"

    def generate_direction(self) -> str:
        return self.choose(["", "", " desc", " nulls first", " desc nulls last"])

    def generate_select(
        self, scope: Scope, types: Sequence[str], has_approximate_column: bool = False, is_global: bool = False
    ) -> str:
        """`is_global` asks for aggregates and no GROUP BY."""
        source, columns, row_key = self.generate_from(scope)
        scope = replace(scope, columns=columns)
        conditions = [self.generate_correlation(scope)] if scope.outer and self.chance(0.8) else []
        conditions += [self.generate_predicate(scope, 2)] if self.chance(0.45) else []
        clauses = f" from {source}" + (f" where {' and '.join(conditions)}" if conditions else "")
        form = "aggregate" if is_global else self.choose(["plain"] * 5 + ["aggregate"] * 3 + ["window"] * 2)
        if form == "aggregate":
            group_by, keys = ("", []) if is_global or self.chance(0.2) else self.generate_group_by(scope)
            results = [Column(narrow_sum(self.generate_aggregate(scope, type_), type_), type_) for type_ in types]
            groups = Scope([*keys, *results], scope.outer, min(scope.query_depth, 1))
            items = [self.generate_group_output(groups, result) for result in results]
            if not keys:
                items[0] = results[0].sql
                self.global_aggregate_count += 1
            if has_approximate_column:
                function = self.choose(["avg", "avg", "median", "stddev_samp", "var_pop"])
                # DuckDB truncates the median of decimals.
                argument_type = "int" if function == "median" else self.choose(["int", "decimal"])
                items.append(f"{function}({self.generate_argument(scope, argument_type)})")
            having = self.generate_predicate(replace(groups, query_depth=0), 1)
            if self.can_nest(scope) and self.chance(0.3):
                having = self.generate_subquery_predicate(replace(groups, columns=results), Scope(list_plain(keys)))
            clauses += group_by + (f" having {having}" if self.chance(0.3) else "")
        else:
            items = [self.generate_expression(scope, column_type, 2) for column_type in types]
            if form == "window":
                items[0] = self.generate_window_call(scope, types[0], row_key)
            if has_approximate_column:
                items.append(self.generate_quotient(scope, row_key))
        quantifier = "distinct " if not has_approximate_column and self.chance(0.15) else ""
        return f"select {quantifier}{', '.join(f'{item} as c{index}' for index, item in enumerate(items))}{clauses}"

    def generate_group_by(self, scope: Scope) -> tuple[str, list[Column]]:
        keys = {self.random.choice(scope.columns) for _ in range(self.random.randint(1, 2))}
        unique_keys = sorted(keys, key=lambda key: key.sql)
        if self.chance(0.3):
            column = self.random.choice(scope.columns)
            computed = {
                "timestamp": Column(f"cast({column.sql} as date)", "date"),
                "int": Column(f"({column.sql} % 2)", "int"),
            }
            unique_keys.append(computed.get(column.type, Column(f"({column.sql} is null)", "boolean")))
        text = ", ".join(key.sql for key in unique_keys)
        if self.chance(0.97 if scope.outer else 0.6):
            return f" group by {text}", unique_keys
        first = unique_keys[0].sql
        sets = self.choose([f"rollup ({text})", f"cube ({text})", f"grouping sets (({text}), ({first}), ())"])
        return f" group by {sets}", [*unique_keys, Column(f"grouping({first})", "int")]

    def generate_group_output(self, groups: Scope, result: Column) -> str:
        return (
            result.sql if self.chance(0.5) else self.generate_expression(replace(groups, query_depth=0), result.type, 1)
        )

    def generate_from(self, scope: Scope) -> tuple[str, list[Column], list[str] | None]:
        """Returns the clause, its columns, and the columns that identify a row if there are any."""
        sql, columns, row_key = self.generate_relation(scope, scope.outer)
        for _ in range(self.random.choice([0, 0, 0, 0, 1, 1, 2] if not scope.outer else [0, 0, 0, 0, 0, 1])):
            if self.alias_count >= MAX_RELATIONS:
                break
            if scope.query_depth and self.chance(0.25):
                right, right_columns = self.generate_derived_table(scope, [*columns, *scope.outer])
                sql += self.choose([f" cross join lateral {right}", f" left join lateral {right} on true"])
                columns = columns + right_columns
                row_key = None
                continue
            right, right_columns, right_key = self.generate_relation(scope, scope.outer)
            kind = self.choose(["join", "join", "left join", "left join", "right join", "full join", "semi", "anti"])
            condition = self.generate_correlation(Scope(right_columns, columns))
            if self.chance(0.3):
                both = Scope(columns + right_columns, query_depth=scope.query_depth if kind == "join" else 0)
                condition += f" {self.choose(['and', 'and', 'or'])} {self.generate_predicate(both, 1)}"
            if kind in ("semi", "anti"):
                sql += f" {kind} join {right} on {condition}"
            else:
                sql += f" {kind} {right} on {condition}"
                columns = columns + right_columns
                row_key = row_key + right_key if row_key and right_key else None
        return sql, columns, row_key

    def generate_relation(self, scope: Scope, outer: Sequence[Column]) -> tuple[str, list[Column], list[str] | None]:
        if self.can_nest(scope) and self.chance(0.15):
            return *self.generate_derived_table(scope, outer), None
        alias = self.create_alias()
        return f"{self.choose(list(TABLES))} {alias}", list_table_columns(alias), [f"{alias}.id"]

    def generate_derived_table(self, scope: Scope, outer: Sequence[Column]) -> tuple[str, list[Column]]:
        types = ["int", *self.choose_types()]
        query = self.generate_query(Scope([], outer, scope.query_depth - 1), types)
        alias = self.create_alias()
        return f"({query}) {alias}", [Column(f"{alias}.c{index}", type_) for index, type_ in enumerate(types)]

    def generate_correlation(self, scope: Scope) -> str:
        """A predicate on a column of `scope` and an outer column."""
        pairs = [(inner, outer) for inner in scope.columns for outer in scope.outer if inner.type == outer.type]
        if not pairs:
            return "true"
        inner, outer = self.random.choice(pairs)
        operand = inner.sql if self.chance(0.7) else self.generate_expression(Scope(scope.columns), inner.type, 1)
        return f"{operand} {self.choose(['='] * 6 + ['is not distinct from', *COMPARISONS])} {outer.sql}"

    # Aggregate and window calls

    def generate_argument(self, scope: Scope, value_type: str) -> str:
        """An aggregate's argument. It has a column of this query, or else the call would belong to an outer one."""
        value = self.generate_expression(Scope(scope.columns), value_type, 1)
        if self.chance(0.1):
            anchor = self.random.choice(scope.columns).sql
            value = f"case when {anchor} is not null then {self.generate_expression(scope, value_type, 1)} end"
        return value

    def generate_aggregate(self, scope: Scope, result_type: str) -> str:
        distinct = "distinct " if self.chance(0.2) else ""
        functions = {"int": ["sum", "count", "count", "count(*)"], "decimal": ["sum"] * 2, "double": ["sum"]}
        function = self.choose(["min", "max", *functions.get(result_type, [])])
        if result_type == "boolean":
            function = self.choose(["bool_and", "bool_or"])
        argument = self.generate_argument(scope, self.choose(TYPES) if function == "count" else result_type)
        call = function if function == "count(*)" else f"{function}({distinct}{argument})"
        return (
            f"{call} filter (where {self.generate_predicate(Scope(scope.columns), 1)})" if self.chance(0.12) else call
        )

    def generate_window_call(self, scope: Scope, result_type: str, row_key: list[str] | None) -> str:
        local = Scope(scope.columns)
        if result_type == "int" and self.chance(0.2):
            function = self.choose(["rank()", "dense_rank()"] + (["row_number()", "ntile(3)"] if row_key else []))
            return f"{function} over ({self.generate_window(local, row_key)})"
        if row_key and self.chance(0.3):
            value = self.generate_expression(local, result_type, 1)
            default = self.choose(LITERALS[result_type])
            if self.chance(0.5):
                call = self.choose([f"lag({value})", f"lead({value}, 2)", f"lag({value}, 1, {default})"])
                return f"{call} over ({self.generate_window(local, row_key)})"
            call = self.choose([f"first_value({value})", f"last_value({value})", f"nth_value({value}, 2)"])
            return f"{call} over ({self.generate_window(local, row_key)} rows {self.generate_bounds(['1', '2'])})"
        call = f"{self.generate_aggregate(local, result_type)} over ({self.generate_framed_window(local, row_key)})"
        return narrow_sum(call, result_type)

    def generate_window(self, scope: Scope, row_key: list[str] | None) -> str:
        """A window that has no ties, if `row_key` is given."""
        keys = [self.random.choice(scope.columns).sql + self.generate_direction(), *(row_key or [])]
        return f"{self.generate_partition(scope)}order by {', '.join(keys)}"

    def generate_partition(self, scope: Scope) -> str:
        return f"partition by {self.random.choice(scope.columns).sql} " if self.chance(0.5) else ""

    def generate_framed_window(self, scope: Scope, row_key: list[str] | None) -> str:
        if row_key and self.chance(0.4):
            return f"{self.generate_window(scope, row_key)} rows {self.generate_bounds(['0', '1', '3'])}"
        key = self.random.choice(scope.columns)
        intervals = ["interval '1' day", "interval '2' month"]
        offsets = {"int": ["1", "3"], "decimal": ["1", "2"], "date": intervals, "timestamp": intervals}
        window = f"{self.generate_partition(scope)}order by {key.sql}{self.generate_direction()}"
        if key.type in offsets and self.chance(0.6):
            return f"{window} range {self.generate_bounds(offsets[key.type])}"
        return self.choose([window, self.generate_partition(scope), f"{window} groups {self.generate_bounds(['1'])}"])

    def generate_bounds(self, offsets: list[str]) -> str:
        offset = self.choose(offsets)
        bounds = ["unbounded preceding", f"{offset} preceding", "current row", f"{offset} following"]
        bounds.append("unbounded following")
        start = self.random.randrange(4)
        return f"between {bounds[start]} and {bounds[self.random.randrange(max(start, 1), 5)]}"

    # Scalar expressions

    def generate_quotient(self, scope: Scope, row_key: list[str] | None) -> str:
        dividend = self.generate_expression(scope, "decimal", 1)
        if self.chance(0.2):
            return f"avg({dividend}) over ({self.generate_framed_window(Scope(scope.columns), row_key)})"
        divisor = self.generate_expression(scope, self.choose(["int", "decimal"]), 1)
        return f"cast({dividend} as decimal(18, 4)) / nullif({divisor}, 0){self.choose(['', ' * 100', ' / 7'])}"

    def generate_expression(self, scope: Scope, value_type: str, depth: int) -> str:
        if depth == 0 or self.chance(0.35):
            return self.generate_leaf(scope, value_type)
        if value_type == "boolean":
            return f"({self.generate_predicate(scope, depth)})"
        if self.can_nest(scope) and self.chance(0.15):
            return self.generate_scalar_subquery(scope, value_type)

        def operand(operand_type: str = value_type) -> str:
            return self.generate_expression(scope, operand_type, depth - 1)

        if self.chance(0.3):
            values = [operand(), operand(self.choose_convertible_type(value_type))]
            self.random.shuffle(values)
            first, second = values
            forms = [f"{name}({first}, {second})" for name in ("coalesce", "coalesce", "greatest", "least")]
            forms.append(f"nullif({operand()}, {operand()})")
            forms.append(f"case when {operand('boolean')} then {first} else {second} end")
            forms.append(f"case {operand('int')} when 1 then {first} when 2 then {second} end")
            return self.choose(forms)
        return self.random.choice(self.list_operations(value_type, operand))()

    def list_operations(self, value_type: str, operand: Callable[[str], str]) -> list[Callable[[], str]]:
        def sign() -> str:
            return self.choose(["+", "-"])

        def interval(*units: str) -> str:
            return f"interval '{self.choose(['1', '12', '24', '36'])}' {self.choose(units)}"

        def number() -> str:
            return operand(self.choose(["int", "decimal"]))

        def time() -> str:
            return operand(self.choose(["date", "timestamp"]))

        parts = ["year", "quarter", "month", "day", "hour", "minute"]
        operations: dict[str, list[Callable[[], str]]] = {
            "int": [
                lambda: f"({operand('int')} {self.choose('+-*')} {operand('int')})",
                lambda: f"({operand('int')} {self.choose('/%')} nullif({operand('int')}, 0))",
                lambda: f"{self.choose(['abs', '- ', 'floor', 'ceil'])}({operand('int')})::bigint",
                lambda: f"cast(/*duckdb:trunc*/({operand('decimal')}) as {self.choose(['int', 'bigint', 'smallint'])})",
                lambda: f"try_cast({operand('int')} * 50 as tinyint)::int",
                lambda: f"cast({operand('boolean')} as int)",
                lambda: f"length({operand('string')})",
                lambda: f"extract({self.choose(parts)} from {time()})",
                lambda: f"({operand('date')} - {operand('date')})",
            ],
            "decimal": [
                lambda: f"({operand('decimal')} {self.choose('+-*')} {number()})",
                lambda: f"({number()} {self.choose('+-*')} {operand('decimal')})",
                lambda: f"{self.choose(['abs', '- ', 'floor', 'ceil', 'round'])}({operand('decimal')})",
                lambda: f"round({operand('decimal')}, 1)",
                lambda: f"cast({number()} as decimal({self.choose(['12, 1', '14, 0', '30, 4'])}))",
            ],
            "double": [
                lambda: f"({operand('double')} {self.choose('+-*')} {operand(self.choose(['double', 'int']))})",
                lambda: f"{self.choose(['abs', '- ', 'floor', 'ceil'])}({operand('double')})",
                lambda: f"cast({operand('int')} as double)",
            ],
            "string": [
                lambda: f"({operand('string')} || {operand('string')})",
                lambda: f"{self.choose(['upper', 'lower', 'trim', 'reverse'])}({operand('string')})",
                lambda: f"substr({operand('string')}, {self.choose('12')}, {self.choose('012')})",
                lambda: f"replace({operand('string')}, 'a', 'bb')",
                lambda: f"cast({operand(self.choose(['int', 'date', 'boolean']))} as string)",
                lambda: f"cast(cast({time()} as timestamp) as string)",
            ],
            "date": [
                lambda: f"cast({operand('timestamp')} as date)",
                lambda: f"({operand('date')} {sign()} cast({operand('int')} as int))",
                lambda: f"cast({operand('date')} {sign()} {interval('day', 'month', 'year')} as date)",
            ],
            "timestamp": [
                lambda: f"({time()} {sign()} {interval('second', 'minute', 'hour', 'day', 'month')})",
                lambda: f"({time()} {sign()} {interval('hour', 'day')} * cast({operand('int')} as int))",
                lambda: f"date_trunc('{self.choose(parts)}', {time()})",
                lambda: f"cast({operand('date')} as timestamp)",
            ],
        }
        return operations[value_type]

    def generate_leaf(self, scope: Scope, value_type: str) -> str:
        columns = scope.outer if scope.outer and self.chance(0.1) else scope.columns
        candidates = [column.sql for column in columns if column.type == value_type]
        if candidates and self.chance(0.8):
            return self.choose(candidates)
        return (
            f"cast(null as {SQL_TYPES[value_type]})" if self.chance(0.08) else f"({self.choose(LITERALS[value_type])})"
        )

    def generate_scalar_subquery(self, scope: Scope, value_type: str) -> str:
        inner = enter_subquery(scope, scope)
        if self.chance(0.6):
            return f"({self.generate_select(inner, [value_type], is_global=True)})"
        query = self.generate_query(inner, [value_type], can_limit=False)
        return f"({query} order by 1{self.generate_direction()} limit 1)" if self.chance(0.7) else f"({query})"

    def generate_predicate(self, scope: Scope, depth: int) -> str:
        if depth > 1 and self.chance(0.3):
            left, right = (self.generate_predicate(scope, depth - 1) for _ in range(2))
            return f"{self.choose(['', '', 'not '])}({left} {self.choose(['and', 'or'])} {right})"
        if self.can_nest(scope) and self.chance(0.45):
            return self.generate_subquery_predicate(scope, scope)
        value_type = self.random.choice(scope.columns).type
        value = self.generate_expression(scope, value_type, depth - 1)

        def other() -> str:
            return self.generate_expression(scope, self.choose_comparable_type(value_type), depth - 1)

        negation = self.choose(["", "not "])
        forms: list[Callable[[], str]] = [
            *[lambda: f"{value} {self.choose(COMPARISONS)} {other()}"] * 5,
            lambda: f"{value} is {negation}null",
            lambda: f"({value} is {negation}distinct from {other()})",
            lambda: f"{value} {negation}between {other()} and {other()}",
            lambda: f"{value} {negation}in ({self.choose([*LITERALS[value_type], 'null'])}, {other()})",
        ]
        if value_type == "string":
            forms.append(lambda: f"{value} {negation}like '{self.choose(['a%', '%b', '_', '%'])}'")
        return self.random.choice(forms)()

    def generate_subquery_predicate(self, scope: Scope, visible: Scope) -> str:
        """The subquery may use the columns of `visible`."""
        inner = enter_subquery(scope, visible if self.chance(0.75) else Scope([]))
        value_type = self.random.choice(scope.columns).type
        count_before = self.global_aggregate_count
        query = self.generate_query(inner, [self.choose_comparable_type(value_type)])
        # DuckDB also loses the row of a correlated global aggregate below ORDER BY or HAVING.
        if inner.outer and self.global_aggregate_count > count_before:
            self.has_duckdb_defect |= " order by " in query or " having " in query
        if self.chance(0.3):
            return f"{self.choose(['', 'not '])}exists ({query})"
        value = self.generate_expression(replace(scope, query_depth=0), value_type, 1)
        if self.chance(0.25):
            return f"{value} {self.choose(COMPARISONS)} ({self.generate_select(inner, [value_type], is_global=True)})"
        operator = self.choose(["in", "not in", *(f"{self.choose(COMPARISONS)} {word}" for word in ("any", "all"))])
        return f"{value} {operator} ({query})"

    def choose_convertible_type(self, value_type: str) -> str:
        """A type that converts to `value_type` exactly."""
        narrower = {"decimal": "int", "double": "int", "timestamp": "date"}
        return narrower.get(value_type, value_type) if self.chance(0.3) else value_type

    def choose_comparable_type(self, value_type: str) -> str:
        families = [["int", "decimal", "double"], ["date", "timestamp"]]
        family = next((family for family in families if value_type in family), [value_type])
        return self.choose(family) if self.chance(0.25) else value_type

    def choose_types(self) -> list[str]:
        return [self.choose(["int", "int", "decimal", *TYPES]) for _ in range(self.random.choice([1, 1, 2, 2, 3]))]

    def create_alias(self) -> str:
        self.alias_count += 1
        return f"x{self.alias_count}"

    def choose(self, options: Sequence[str]) -> str:
        return self.random.choice(options)

    def can_nest(self, scope: Scope) -> bool:
        return scope.query_depth > 0 and self.alias_count < MAX_RELATIONS

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability


def narrow_sum(call: str, result_type: str) -> str:
    """DuckDB's sum of decimals has 38 digits, so its common type with a larger scale would round the other operand."""
    if result_type == "decimal" and call.startswith("sum("):
        return f"/*duckdb:cast(*/{call}/*duckdb: as decimal(22, 8))*/"
    return call


def list_table_columns(alias: str) -> list[Column]:
    columns = [("id", "int"), ("r.a", "int"), *((name, column_type) for name, column_type, _ in COLUMNS)]
    return [Column(f"{alias}.{name}", column_type) for name, column_type in columns]


def list_plain(keys: Sequence[Column]) -> list[Column]:
    """The group keys that are table columns. A subquery can refer to no others."""
    return [key for key in keys if key.sql.count(".") == 1 and "(" not in key.sql]


def enter_subquery(scope: Scope, visible: Scope) -> Scope:
    return Scope([], [*visible.columns, *visible.outer], max(scope.query_depth - 1, 0))
