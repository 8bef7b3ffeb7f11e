//! Random filters and their evaluation in three-valued logic.

use std::cmp::Ordering;

use serde_json::Value as Json;

use super::generator::Generator;
use super::schema::{FieldType, ModelField, ModelFieldId, join};
use super::value::{Float, NANOS_PER_DAY, Record, Value, get_value, quote_string};

type RowPredicate = Box<dyn Fn(&Record) -> Option<bool>>;
type ValuePredicate = Box<dyn Fn(&Value) -> Option<bool>>;

pub(super) struct Filter {
    pub(super) sql: String,
    predicate: RowPredicate,
}

impl Filter {
    /// Generates a filter whose literals are often values from `rows`.
    pub(super) fn generate(generator: &mut Generator, schema: &ModelField, rows: &[Record]) -> Self {
        Self::generate_nested(generator, schema, rows, 2)
    }

    /// Generates a filter that usually matches at least one of `rows` and at most half of them.
    pub(super) fn generate_selective(
        generator: &mut Generator,
        schema: &ModelField,
        rows: &[Record],
    ) -> Self {
        loop {
            let filter = Self::generate(generator, schema, rows);
            if (1..=rows.len() / 2).contains(&rows.iter().filter(|row| filter.matches(row)).count())
                || generator.one_in(12)
            {
                return filter;
            }
        }
    }

    /// Evaluates the filter. `None` is SQL's unknown.
    pub(super) fn evaluate(&self, row: &Record) -> Option<bool> {
        (self.predicate)(row)
    }

    pub(super) fn matches(&self, row: &Record) -> bool {
        self.evaluate(row) == Some(true)
    }

    fn generate_nested(
        generator: &mut Generator,
        schema: &ModelField,
        rows: &[Record],
        depth: usize,
    ) -> Self {
        let choice = if depth == 0 { 7 } else { generator.index_below(8) };
        let mut generate_operand = || Self::generate_nested(generator, schema, rows, depth - 1);
        match choice {
            0 => {
                let Self { sql, predicate } = generate_operand();
                Self { sql: format!("NOT ({sql})"), predicate: Box::new(move |row| Some(!predicate(row)?)) }
            }
            1 | 2 => {
                let a = generate_operand();
                let b = generate_operand();
                let is_or = choice == 1;
                let sql = format!("({} {} {})", a.sql, if is_or { "OR" } else { "AND" }, b.sql);
                Self {
                    sql,
                    predicate: Box::new(move |row| {
                        combine_results(is_or, [a.evaluate(row), b.evaluate(row)])
                    }),
                }
            }
            _ => {
                let term = Term::generate(generator, schema);
                let column_values: Vec<_> =
                    rows.iter().map(|row| term.evaluate(row)).filter(|value| *value != Value::Null).collect();
                let (sql, value_predicate) = generate_predicate(generator, &term, &column_values);
                Self { sql, predicate: Box::new(move |row| value_predicate(&term.evaluate(row))) }
            }
        }
    }
}

/// Three-valued `OR` of `results` if `is_or`, otherwise their `AND`.
fn combine_results(is_or: bool, results: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let results: Vec<_> = results.into_iter().collect();
    if results.contains(&Some(is_or)) {
        Some(is_or)
    } else if results.contains(&None) {
        None
    } else {
        Some(!is_or)
    }
}

/// The operand of a predicate: a field outside lists and maps, or a path into a variant.
struct Term {
    sql: String,
    ids: Vec<ModelFieldId>,
    /// The field, with the result type of the term.
    field: ModelField,
    variant_path: Option<&'static [&'static str]>,
}

impl Term {
    fn generate(generator: &mut Generator, schema: &ModelField) -> Self {
        let path = generator
            .choose_from(schema.paths().into_iter().filter(|path| path.is_outside_collections()))
            .unwrap();
        let mut term =
            Self { sql: path.sql(), ids: path.ids(), field: path.field().clone(), variant_path: None };
        if term.field.field_type == FieldType::Variant && !generator.one_in(6) {
            let variant_path: &[&str] =
                generator.choose(&[&["a"][..], &["a"], &["b"], &["b"], &["c", "a"], &[]]);
            let is_text = (variant_path == ["b"]) != generator.one_in(5);
            term.field.field_type = if is_text { FieldType::String } else { FieldType::Long };
            let json_path = join(variant_path.iter().map(|key| format!(".{key}")), "");
            term.sql = format!("try_variant_get({}, '${json_path}', '{}')", term.sql, term.field.type_sql());
            term.variant_path = Some(variant_path);
        }
        term
    }

    fn evaluate(&self, row: &Record) -> Value {
        let (Value::Variant(json), Some(variant_path)) = (get_value(row, &self.ids), self.variant_path)
        else {
            return get_value(row, &self.ids).clone();
        };
        let integer = |number: Option<i64>| number.map_or(Value::Null, |number| Value::Number(number.into()));
        match (variant_path.iter().fold(json, |json, key| &json[key]), self.field.field_type) {
            (Json::Null, _) => Value::Null,
            (Json::String(text), FieldType::String) => Value::Text(text.clone()),
            (Json::String(text), _) => integer(text.trim().parse().ok()),
            (other, FieldType::String) => Value::Text(other.to_string()),
            (other, _) => integer(other.as_i64()),
        }
    }
}

struct Literal {
    sql: String,
    value: Value,
    /// The order of the SQL literal relative to `value`. Not `Equal` if it has one more fractional digit than the
    /// column.
    offset: Ordering,
}

impl Literal {
    /// Generates a literal, which may be outside the range or precision of the column.
    fn generate(generator: &mut Generator, field: &ModelField, column_values: &[Value]) -> Self {
        let existing_value = generator.choose_from(column_values).filter(|_| !generator.one_in(3)).cloned();
        let value = match (
            existing_value.unwrap_or_else(|| generator.generate_scalar(field.field_type)),
            generator.index_below(24),
        ) {
            (_, 0) => Value::Null,
            (Value::Number(number), 1..4) => {
                Value::Number(number + generator.choose(&[-1, 1, 1 << 32, -1 << 64]))
            }
            (Value::Instant(nanos), 1..4) if field.field_type != FieldType::Time => Value::Instant(
                nanos + generator.choose(&[-1, 1, -1_000, 1_000, -NANOS_PER_DAY, NANOS_PER_DAY]),
            ),
            (value, _) => value,
        };
        let sql = value.sql(field);
        match value {
            Value::Number(number) if generator.one_in(8) => {
                let sql = format!("{sql}{}5", if sql.contains('.') { "" } else { "." });
                Self { sql, value, offset: if number < 0 { Ordering::Less } else { Ordering::Greater } }
            }
            _ => Self { sql, value, offset: Ordering::Equal },
        }
    }

    fn compare(&self, operator: fn(Ordering) -> bool, value: &Value) -> Option<bool> {
        Some(operator(value.compare_sql(&self.value)?.then(self.offset.reverse())))
    }
}

fn generate_predicate(
    generator: &mut Generator,
    term: &Term,
    column_values: &[Value],
) -> (String, ValuePredicate) {
    let name = &term.sql;
    let field_type = term.field.field_type;
    let negated = generator.one_in(3);
    let not = if negated { "NOT " } else { "" };
    let generate_literal =
        |generator: &mut Generator| Literal::generate(generator, &term.field, column_values);
    let (sql, value_predicate): (_, ValuePredicate) = match generator.index_below(12) {
        2.. if matches!(field_type, FieldType::Geometry | FieldType::Geography) => {
            let (envelope, value_predicate) = generate_intersects_predicate(generator, field_type);
            (format!("{not}ST_Intersects({name}, {envelope})"), value_predicate)
        }
        choice if choice < 2 || !field_type.is_ordered() => {
            (format!("{name} IS {not}NULL"), Box::new(|value| Some(*value == Value::Null)))
        }
        2 | 3 => {
            let list: Vec<_> =
                (0..generator.choose(&[1, 2, 3, 5])).map(|_| generate_literal(generator)).collect();
            let sql =
                format!("{name} {not}IN ({})", join(list.iter().map(|literal| literal.sql.clone()), ", "));
            (
                sql,
                Box::new(move |value| {
                    combine_results(true, list.iter().map(|literal| literal.compare(Ordering::is_eq, value)))
                }),
            )
        }
        4 => {
            let low = generate_literal(generator);
            let high = generate_literal(generator);
            let sql = format!("{name} {not}BETWEEN {} AND {}", low.sql, high.sql);
            (
                sql,
                Box::new(move |value| {
                    combine_results(
                        false,
                        [low.compare(Ordering::is_ge, value), high.compare(Ordering::is_le, value)],
                    )
                }),
            )
        }
        5 => {
            let other = generate_literal(generator);
            let sql = format!("({name} IS {not}DISTINCT FROM {})", other.sql);
            (
                sql,
                Box::new(move |value| {
                    Some(other.compare(Ordering::is_ne, value).unwrap_or(*value != other.value))
                }),
            )
        }
        6 if field_type.is_floating_point() => {
            let is_nan =
                |value: &Value| (*value != Value::Null).then(|| *value == Value::Float(Float(f64::NAN)));
            (format!("{not}isnan({name})"), Box::new(is_nan))
        }
        6 | 7 if let Value::Text(text) = generate_literal(generator).value => {
            let prefix: String = text.chars().take(generator.choose(&[0, 1, 2, 3, 16, 17, 99])).collect();
            let sql = if prefix.contains(['%', '_', '\\']) {
                format!("{not}starts_with({name}, {})", quote_string(&prefix))
            } else {
                format!("{name} {not}LIKE {}", quote_string(&format!("{prefix}%")))
            };
            (
                sql,
                Box::new(
                    move |value| {
                        if let Value::Text(text) = value { Some(text.starts_with(&prefix)) } else { None }
                    },
                ),
            )
        }
        _ => {
            let (symbol, operator) = generator.choose::<(_, fn(Ordering) -> bool)>(&[
                ("=", Ordering::is_eq),
                ("<>", Ordering::is_ne),
                ("<", Ordering::is_lt),
                ("<=", Ordering::is_le),
                (">", Ordering::is_gt),
                (">=", Ordering::is_ge),
            ]);
            let other = generate_literal(generator);
            (
                format!("{not}{name} {symbol} {}", other.sql),
                Box::new(move |value| other.compare(operator, value)),
            )
        }
    };
    (sql, Box::new(move |value| Some(value_predicate(value)? != negated)))
}

/// Generates an envelope and its predicate. No generated vertex lies on its boundary. For a geography it may cross
/// the antimeridian.
fn generate_intersects_predicate(
    generator: &mut Generator,
    field_type: FieldType,
) -> (String, ValuePredicate) {
    let [x1, y1] = generator.generate_point();
    let [x2, y2] = generator.generate_point();
    let (x1, x2) = if field_type == FieldType::Geography { (x1, x2) } else { (x1.min(x2), x1.max(x2)) };
    let west = x1 - 0.5;
    let south = y1.min(y2) - 0.5;
    let east = x2 + 0.5;
    let north = y1.max(y2) + 0.5;
    let value_predicate = move |value: &Value| {
        let Value::Geometry(vertices) = value else { return None };
        let any = |condition: &dyn Fn(f64, f64) -> bool| vertices.iter().any(|[x, y]| condition(*x, *y));
        let past_west = any(&|x, _| x > west);
        let before_east = any(&|x, _| x < east);
        let overlaps_x = if west < east { past_west && before_east } else { past_west || before_east };
        Some(overlaps_x && any(&|_, y| y > south) && any(&|_, y| y < north))
    };
    (format!("ST_MakeEnvelope({west}, {south}, {east}, {north})"), Box::new(value_predicate))
}
