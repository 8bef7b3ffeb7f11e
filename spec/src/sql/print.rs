//! Formatting of types and column definitions as SQL that round-trips through the parser.

use crate::{EdgeAlgorithm, Field, Literal, Type, quote_name};

/// Formats `ty` as DDL, with the nullability, defaults and comments of nested fields.
pub fn type_to_sql(ty: &Type) -> String {
    match ty {
        Type::Long => "BIGINT".into(),
        Type::Fixed(length) => format!("FIXED({length})"),
        Type::Geometry(crs) if !crs.is_default() => format!("GEOMETRY({})", to_string_literal(crs.as_str())),
        Type::Geography(crs, edges) if !crs.is_default() || *edges != EdgeAlgorithm::Spherical => {
            format!("GEOGRAPHY({}, '{edges}')", to_string_literal(crs.as_str()))
        }
        Type::Struct(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| format!("{}: {}", quote_name(&field.name), format_definition(field)))
                .collect();
            format!("STRUCT<{}>", fields.join(", "))
        }
        Type::List(element) => format!("ARRAY<{}>", format_type_and_nullability(element)),
        Type::Map(pair) => {
            format!("MAP<{}, {}>", type_to_sql(&pair[0].ty), format_type_and_nullability(&pair[1]))
        }
        _ => ty.to_string().to_ascii_uppercase(),
    }
}

/// A column as `CREATE TABLE` lists it. `DEFAULT` shows the write default.
pub fn column_to_sql(field: &Field) -> String {
    format!("{} {}", quote_name(&field.name), format_definition(field))
}

fn format_type_and_nullability(field: &Field) -> String {
    type_to_sql(&field.ty) + if field.required { " NOT NULL" } else { "" }
}

fn format_definition(field: &Field) -> String {
    let default = field.write_default.as_ref().map(|value| format!(" DEFAULT {}", value.to_sql(&field.ty)));
    let comment = field.doc.as_ref().map(|doc| format!(" COMMENT {}", to_string_literal(doc)));
    [Some(format_type_and_nullability(field)), default, comment].into_iter().flatten().collect()
}

fn to_string_literal(text: &str) -> Literal {
    text.into()
}
