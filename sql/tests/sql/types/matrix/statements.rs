//! The statements of the matrix. In a template, `@` is each column in turn, `#` its partner, and `$table` the table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::execution::SessionState;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{Operator, ReturnFieldArgs, TypeSignature};
use firn_spec::arrow::value_field;
use firn_spec::sql::parse_type;
use firn_sql::Session;

use super::columns::{COLUMNS, Column};

/// The arguments of a scalar function.
const ARGUMENTS: &[&[&str]] = &[
    &["@"],
    &["@", "@"],
    &["@", "#"],
    &["#", "@"],
    &["@", "1"],
    &["@", "'a'"],
    &["'day'", "@"],
    &["@", "null"],
    &["@", "@", "@"],
    &["@", "#", "#"],
    &["@", "c_long", "#"],
    &["@", "1", "2"],
    &["@", "#", "#", "c_long"],
];

const AGGREGATE_ARGUMENTS: &[&[&str]] =
    &[&["@"], &["@", "#"], &["@", "1"], &["@", "0.5"], &["@", "'a'"], &["@", "@", "0.5"]];

/// The calls of an aggregate function `$f`. With several arguments it gets only the first three.
const AGGREGATE_CALLS: &[&str] = &[
    "select $f($arguments) from $table",
    "select $f($arguments) from $table group by id % 2",
    "select $f($arguments) over (order by id rows between 1 preceding and current row) from $table",
    "select $f(@) from $table where id = 0",
    "select $f(distinct @), count(distinct id) from $table",
    "select $f(@ order by @ desc) from $table group by id % 2",
    "select $f(@) over () from $table",
];

/// The calls of a window function `$f`.
const WINDOW_CALLS: &[&str] = &[
    "$f() over (order by @)",
    "$f() over (partition by @ order by id)",
    "$f(@) over (order by id)",
    "$f(@) ignore nulls over (order by id)",
    "$f(@, 2) over (order by id)",
    "$f(id, @) over (order by id)",
    "$f(@, 1, @) over (order by id)",
    "$f(@, 1, #) over (order by id)",
];

/// The calls of a function `$f` that takes a lambda.
const LAMBDA_CALLS: &[&str] =
    &["$f(@, x -> x)", "$f(@, x -> x is null)", "$f(@, x -> x = #)", "$f(c_ints, x -> @)", "$f(@, @)"];

/// The operators, and the functions that Firn's binder rewrites, with one column.
#[rustfmt::skip]
const UNARY_EXPRESSIONS: &[&str] = &[
    "@", "-@", "+@", "not @", "~@", "@ is null", "@ is true", "@ is unknown", "@[1]", "@[-1]", "@[c_long]", "@[#]",
    "@[1:2]", "@['a']", "@['value']", "(@).a", "@:a", "@:[0]::int", "[@]", "[@, null]", "[[@]]", "{'a': @}",
    "(@, 1)", "map {'a': @}", "map([@], [1])", "unnest(@)", "unnest([@])", "explode_outer(@)", "typeof(@)",
    "typeof([@])", "element_at(@, 1)", "element_at(@, #)", "if(id = 1, @, null)", "case when @ then 1 end",
    "count_if(@)", "year(@)", "extract(epoch from @)", "@ at time zone 'Asia/Tokyo'", "@ + interval '1' day",
    "@ - interval '1' month", "@ * interval '1' hour", "cast(@ as interval)", "try_cast(@ as int)",
    "try_cast(@ as array<int>)", "try_cast(@ as uuid)", "try_cast(@ as geometry)", "contains(@, #)",
    "date_trunc('day', @)", "to_char(@, 'yyyy')", "variant_get(@, '$.a', 'int')", "try_variant_get(@, '$[1]')", "substring(@ from 1 for 2)",
    "position(@ in @)", "trim(both @ from @)", "overlay(@ placing @ from 1)", "ceil(@)", "floor(@)",
    "@ between # and @", "@ in (@, #)", "@ in (1, 2)", "@ = 'a'", "@ = null", "@ like 'a%'", "@ ilike @",
    "@ similar to @", "@ rlike @", "# = any(@)", "# < all(@)", "case @ when @ then 1 end",
    "(select @ from $table where id = 1)", "(select i.@ from $table i where i.id = $table.id)",
    "@ in (select @ from $table)", "@ > any (select @ from $table)",
];

/// The operators that take every pair of columns, `@` and `$other`.
const BINARY_OPERATORS: &[(&str, Operator)] = &[
    ("=", Operator::Eq),
    ("<", Operator::Lt),
    ("is distinct from", Operator::IsDistinctFrom),
    ("+", Operator::Plus),
    ("-", Operator::Minus),
    ("*", Operator::Multiply),
    ("/", Operator::Divide),
    ("%", Operator::Modulo),
    ("||", Operator::StringConcat),
    ("and", Operator::And),
    ("like", Operator::LikeMatch),
    ("~", Operator::RegexMatch),
    ("&", Operator::BitwiseAnd),
    ("<<", Operator::BitwiseShiftLeft),
    ("@>", Operator::AtArrow),
];

/// The operators that are planned as one of [`BINARY_OPERATORS`] is, and so take only a column and its partner.
const OTHER_OPERATORS: &[&str] =
    &["<>", "<=", ">", ">=", "<=>", "or", "not like", "~*", "!~", "|", "^", ">>", "<@", "div", "xor"];

/// The other constructs in which two types meet.
const PAIR_QUERIES: &[&str] = &[
    "select case when id = 1 then @ else $other end from $table",
    "select [@, $other] from $table",
    "select @ from $table union all select $other from $table",
    "select cast(@ as $type) from $table",
];

const QUERIES: &[&str] = &[
    "select distinct @ from $table",
    "select @, count(*) from $table group by 1",
    "select @, count(*) from $table group by rollup (@, id)",
    "select @ from $table order by 1",
    "select @ from $table order by 1 desc limit 1",
    "select @ from $table order by id limit 2",
    "select id from $table where @",
    "select id from $table where @ = @",
    "select @ from $table union select @ from $table",
    "select @ from $table intersect select @ from $table",
    "select @ from $table except all select @ from $table",
    "select @ from $table union all select null",
    "select a.id from $table a join $table b on a.@ = b.@",
    "select a.id from $table a join $table b on a.@ < b.@",
    "select @ from $table a full join $table b using (@)",
    "select b.@ from $table a left join $table b on a.id = b.id + 1",
    "select x from $table cross join unnest(@) u (x)",
    "select x from $table lateral view outer explode(@) u as x",
    "select k, v from $table lateral view explode(@) u as k, v",
    "select count(*) over (order by @ range between 1 preceding and current row) from $table",
    "select count(*) over (order by @ range between interval '1' day preceding and current row) from $table",
];

/// Every statement, in a fixed order.
///
/// Most combinations of types fail one check of a signature, with one message. So each function and operator gets
/// every column in its simplest calls, and the other combinations only if its signature accepts them.
pub(super) fn list_all(session: &Session) -> Vec<String> {
    let state = session.context().state();
    let fields: Vec<_> = COLUMNS.iter().map(|column| create_field(column.sql_type)).collect();
    let mut statements = Vec::new();
    for (column, field) in COLUMNS.iter().zip(&fields) {
        let mut templates = list_function_calls(&state, column, &fields);
        templates.extend(UNARY_EXPRESSIONS.iter().map(|expression| select(expression)));
        templates.extend(QUERIES.iter().map(|query| query.to_string()));
        for (other, other_field) in COLUMNS.iter().zip(&fields) {
            let queries = PAIR_QUERIES.iter().map(|query| query.replace("$other", other.name));
            templates.extend(queries.map(|query| query.replace("$type", other.sql_type)));

            let is_simplest = other.name == column.name || other.name == column.partner;
            let accepted = BINARY_OPERATORS.iter().filter(|(_, operator)| {
                let coercer = BinaryTypeCoercer::new(field.data_type(), operator, other_field.data_type());
                is_simplest || coercer.get_result_type().is_ok()
            });
            let operators =
                accepted.map(|(text, _)| text).chain(OTHER_OPERATORS.iter().filter(|_| is_simplest));
            statements
                .extend(operators.map(|text| select(&format!("{} {text} {}", column.name, other.name))));
        }
        statements
            .extend(templates.iter().map(|text| text.replace('@', column.name).replace('#', column.partner)));
    }
    statements.sort();
    statements.dedup();
    statements
}

fn list_function_calls(state: &SessionState, column: &Column, fields: &[FieldRef]) -> Vec<String> {
    let find_field = |argument: &&str| {
        let name = argument.replace('@', column.name).replace('#', column.partner);
        match COLUMNS.iter().position(|other| other.name == name) {
            Some(index) => fields[index].clone(),
            None if name.starts_with('\'') => Arc::new(Field::new("", DataType::Utf8, false)),
            None => create_field(if name == "null" {
                "unknown"
            } else if name == "0.5" {
                "double"
            } else {
                "bigint"
            }),
        }
    };
    let mut calls = Vec::new();
    for (name, function) in state.scalar_functions() {
        // An alias names the same function.
        if name != function.name() {
            continue;
        }
        calls.push(select(&format!("{name}()")));
        let is_planned_by_firn = function.signature().type_signature == TypeSignature::Exact(Vec::new());
        for arguments in ARGUMENTS {
            let argument_fields: Vec<_> = arguments.iter().map(find_field).collect();
            let is_accepted = if is_planned_by_firn {
                arguments.len() == 2 && !name.starts_with("firn_")
            } else if name.starts_with("st_") || name.contains("variant") || name.contains("json") {
                // These accept any arguments in their signatures, and check them later.
                let call = ReturnFieldArgs {
                    arg_fields: &argument_fields,
                    scalar_arguments: &[None; 4][..arguments.len()],
                };
                function.return_field_from_args(call).is_ok()
            } else {
                fields_with_udf(&argument_fields, &**function).is_ok()
            };
            if is_accepted || arguments.len() == 1 {
                calls.push(select(&format!("{name}({})", arguments.join(", "))));
            }
        }
    }
    for function in state.aggregate_functions().values() {
        calls.push(select(&format!("{}(@)", function.name())));
        for arguments in AGGREGATE_ARGUMENTS {
            let argument_fields: Vec<_> = arguments.iter().map(find_field).collect();
            if fields_with_udf(&argument_fields, &**function).is_ok() {
                let queries = if arguments.len() == 1 { AGGREGATE_CALLS } else { &AGGREGATE_CALLS[..3] };
                let queries = queries.iter().map(|query| query.replace("$f", function.name()));
                calls.extend(queries.map(|query| query.replace("$arguments", &arguments.join(", "))));
            }
        }
    }
    for function in state.window_functions().values() {
        calls.extend(WINDOW_CALLS.iter().map(|call| select(&call.replace("$f", function.name()))));
    }
    for function in state.higher_order_functions().values() {
        calls.extend(LAMBDA_CALLS.iter().map(|call| select(&call.replace("$f", function.name()))));
    }
    calls.sort();
    calls.dedup();
    calls
}

fn select(expression: &str) -> String {
    format!("select {expression} from $table")
}

fn create_field(sql_type: &str) -> FieldRef {
    Arc::new(value_field("", &parse_type(sql_type).unwrap()))
}
