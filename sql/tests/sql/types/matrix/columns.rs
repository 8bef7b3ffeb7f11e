//! Tables with a column of every type.

/// Both have a row of nulls. The first has ordinary, zero and empty values, and the second has extreme ones.
pub(super) const TABLES: [&str; 2] = ["ordinary", "extreme"];

pub(super) struct Column {
    pub(super) name: &'static str,
    pub(super) sql_type: &'static str,
    /// A column of the type of its elements or keys, or else a column of a type that is often used with it.
    pub(super) partner: &'static str,
    /// Two values for each of [`TABLES`].
    values: [&'static str; 4],
}

const fn column(
    name: &'static str,
    sql_type: &'static str,
    partner: &'static str,
    values: [&'static str; 4],
) -> Column {
    Column { name, sql_type, partner, values }
}

const UUID: &str = "'f79c3e09-677c-4bbd-a479-3f349cb785e7'";
const NULLS: &str = "null";

#[rustfmt::skip]
pub(super) const COLUMNS: &[Column] = &[
    column("c_boolean", "boolean", "c_int", ["true", "false", "true", "true"]),
    column("c_int", "int", "c_long", ["2", "1", "-2147483648", "0"]),
    column("c_long", "bigint", "c_int", ["3", "1", "-9223372036854775808", "9223372036854775807"]),
    column("c_float", "float", "c_decimal", ["1.5", "0.5", "'NaN'", "'-Infinity'"]),
    column("c_double", "double", "c_int", ["2.5", "0.5", "'NaN'", "1.7e308"]),
    column("c_decimal", "decimal(9, 2)", "c_int", ["1.25", "2", "-9999999.99", "0"]),
    column("c_wide", "decimal(38, 10)", "c_decimal", ["1.25", "2", "-9999999999999999999999999999.9999999999", "9999999999999999999999999999.9999999999"]),
    column("c_date", "date", "c_timestamp", ["'2024-02-29'", "'1969-12-31'", "'0001-01-01'", "'9999-12-31'"]),
    column("c_time", "time", "c_date", ["'10:20:30.5'", "'00:00:00'", "'23:59:59.999999'", "'00:00:00'"]),
    column("c_timestamp", "timestamp", "c_timestamptz", ["'2024-02-29 10:20:30'", "'1969-12-31 23:59:59.5'", "'0001-01-01 00:00:00'", "'9999-12-31 23:59:59.999999'"]),
    column("c_timestamptz", "timestamptz", "c_date", ["'2024-02-29 10:20:30+01:00'", "'1970-01-01 00:00:00'", "'0001-01-01 00:00:00'", "'9999-12-31 23:59:59.999999'"]),
    column("c_nanos", "timestamp_ns", "c_timestamp", ["'2024-02-29 10:20:30.123456789'", "'1970-01-01 00:00:00'", "'1677-09-21 00:12:44'", "'2262-04-11 23:47:16'"]),
    column("c_nanostz", "timestamptz_ns", "c_nanos", ["'2024-02-29 10:20:30.123456789'", "'1970-01-01 00:00:00'", "'1677-09-21 00:12:44'", "'2262-04-11 23:47:16'"]),
    column("c_string", "string", "c_int", ["'12'", "'1'", "''", "'%é\\𝄞( longer than twelve bytes'"]),
    column("c_uuid", "uuid", "c_binary", [UUID, UUID, UUID, NULLS]),
    column("c_fixed", "fixed(2)", "c_binary", ["x'6162'", "x'3132'", "x'ff00'", "x'0000'"]),
    column("c_binary", "binary", "c_string", ["x'6162'", "x''", "x'ff00'", "x''"]),
    column("c_variant", "variant", "c_string", ["'[1, {\"a\": 2}]'", "'null'", "'{\"a\": 1e300}'", "'\"text\"'"]),
    column("c_geometry", "geometry", "c_geography", ["'POINT (1 2)'", "'POINT (0 0)'", "'POLYGON ((0 0, 1e308 1e308, 1e308 0, 0 1e308, 0 0))'", "'GEOMETRYCOLLECTION EMPTY'"]),
    column("c_geography", "geography", "c_binary", ["'POINT (1 2)'", "'POINT (0 0)'", "'LINESTRING (0 90, 180 -90)'", "'POINT EMPTY'"]),
    column("c_unknown", "unknown", "c_int", [NULLS; 4]),
    column("c_struct", "struct<a: int not null, b: string>", "c_string", ["{'a': 1, 'b': 'x'}", "{'a': 2}", "{'a': 0}", NULLS]),
    column("c_record", "struct<a: variant, g: geometry, xs: array<uuid>>", "c_struct", ["{'a': '1', 'g': 'POINT (1 2)', 'xs': []}", "{'a': '[]'}", "{'a': null}", NULLS]),
    column("c_ints", "array<int>", "c_int", ["[1, 2, null]", "[]", "[-2147483648, 2147483647]", "[null]"]),
    column("c_doubles", "array<double not null>", "c_double", ["[1.5, 2.5]", "[0, 1]", "[1.7e308]", "[]"]),
    column("c_strings", "array<string>", "c_string", ["['12', 'b']", "['c']", "[null, '']", "[]"]),
    column("c_structs", "array<struct<a: int not null, b: string>>", "c_struct", ["[{'a': 1, 'b': 'x'}, null]", "[]", "[null]", "[]"]),
    column("c_lists", "array<array<int>>", "c_ints", ["[[1, 2], null, []]", "[]", "[null]", "[[null]]"]),
    column("c_variants", "array<variant>", "c_variant", ["['1', '{}', null]", "[]", "[null]", "[]"]),
    column("c_geometries", "array<geometry>", "c_geometry", ["['POINT (1 2)', null]", "[]", "[null]", "[]"]),
    column("c_maps", "array<map<string, int>>", "c_map", ["[map('a', 1), null]", "[]", "[null]", "[]"]),
    column("c_map", "map<string, int>", "c_string", ["map('12', 1, 'a', null)", "map('a', 2)", "map('', 0)", NULLS]),
    column("c_map_of_structs", "map<int, struct<a: int> not null>", "c_int", ["map(1, {'a': 1})", "map(2, {'a': 2})", "map(0, {'a': 0})", NULLS]),
    column("c_map_of_variants", "map<uuid, variant>", "c_uuid", ["map('f79c3e09-677c-4bbd-a479-3f349cb785e7', '1')", NULLS, NULLS, NULLS]),
];

/// The script that creates and fills [`TABLES`].
pub(super) fn create_tables() -> String {
    let join = |part: &dyn Fn(&Column) -> String| COLUMNS.iter().map(part).collect::<Vec<_>>().join(", ");
    let definitions = join(&|column| format!("{} {}", column.name, column.sql_type));
    let mut script = String::new();
    for (index, table) in TABLES.into_iter().enumerate() {
        let first = join(&|column| column.values[2 * index].into());
        let second = join(&|column| column.values[2 * index + 1].into());
        let nulls = join(&|_| NULLS.into());
        script += &format!(
            "create table {table} (id int not null, {definitions});
             insert into {table} values (1, {first}), (2, {nulls}), (3, {second});"
        );
    }
    script
}
