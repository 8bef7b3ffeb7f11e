use firn_spec::sql::{Parser, column_to_sql, parse_filter, parse_path, parse_terms, parse_type};
use firn_spec::{Error, Filter, Literal, Op, Type};

use crate::{assert_error_contains, ty, value};

#[test]
fn sparks_and_trinos_type_names_are_understood() {
    for (sql, iceberg) in [
        ("BIGINT", "long"),
        ("real", "float"),
        ("double precision", "double"),
        ("numeric(10)", "decimal(10,0)"),
        ("varchar", "string"),
        ("varbinary", "binary"),
        ("fixed[4]", "fixed[4]"),
        ("timestamp", "timestamp"),
        ("timestamp(6) with time zone", "timestamptz"),
        ("timestamp(7)", "timestamp_ns"),
        ("timestamptz(9)", "timestamptz_ns"),
        ("geometry(3857)", "geometry(EPSG:3857)"),
        ("geography(srid:4269, karney)", "geography(srid:4269,karney)"),
    ] {
        assert_eq!(parse_type(sql).unwrap(), ty(iceberg), "{sql}");
    }
    assert_eq!(
        parse_type("struct<`a b`: array<map<string, int>>>"),
        parse_type(r#"ROW("a b" ARRAY(MAP(VARCHAR, INTEGER)))"#)
    );
}

#[test]
fn a_printed_column_reads_back_the_same() {
    let sql = r#""select" STRUCT<"a""b": ARRAY<DECIMAL(9, 2) NOT NULL>, d: DATE NOT NULL DEFAULT '2024-01-31' COMMENT 'it''s'> DEFAULT '{}'"#;
    assert_eq!(column_to_sql(&Parser::parse_all(sql, Parser::column).unwrap()), sql);
}

#[test]
fn typo_error_has_a_position_and_a_suggestion() {
    let Err(Error::Syntax { message, line, column }) = parse_type("struct<\n  a: strng>") else { panic!() };
    assert_eq!((line, column), (2, 6));
    assert!(message.contains("did you mean STRING"), "{message}");
    assert_error_contains(parse_filter("a betwen 1 and 2"), "did you mean BETWEEN");
    assert_error_contains(parse_type("timestamp(12)"), "nine digits");
    assert_error_contains(parse_type(r#"geometry('"EPSG:3857"')"#), "a CRS is a name");
}

#[test]
fn paths_keep_their_case_and_quoted_dots() {
    assert_eq!(parse_path(r#"Addr."zip.code".`x y`"#).unwrap().parts(), ["Addr", "zip.code", "x y"]);
}

#[test]
fn colon_path_equals_variant_get() {
    assert_eq!(
        parse_terms("v:a.b[0]['c.d']::bigint"),
        parse_terms("variant_get(v, '$.a.b[0][\"c.d\"]', 'long')")
    );
}

#[test]
fn and_binds_tighter_than_or_and_not_tighter_than_both() {
    let is = |column, n: i32| Filter::compare(column, Op::Eq, n);
    let expected = Filter::Or(vec![is("a", 1), Filter::And(vec![!is("b", -2), is("c", 3)])]);
    assert_eq!(parse_filter("a = 1 or not b = -2 and (3 = c)").unwrap(), expected);
}

#[test]
fn literals_keep_their_precision() {
    let literal = |sql: &str| Parser::parse_all(sql, Parser::literal).unwrap();
    let digits = "0.12345678901234567890123456789012345678";
    let instant = "2024-01-31 00:00:00.123456789";
    assert_eq!(literal(digits), Literal::Number(digits.into()));
    assert_eq!(
        literal(&format!("timestamp '{instant}'")),
        Literal::Typed(value(instant, "timestamp_ns"), Type::TimestampNs)
    );
    assert_eq!(literal("X'00fF'"), Literal::Bytes(vec![0, 255]));
}

#[test]
fn deep_nesting_is_rejected_and_a_long_chain_is_accepted() {
    assert_error_contains(parse_filter(&"(".repeat(100_000)), "deeper than the limit");
    assert_error_contains(parse_filter(&"not ".repeat(100_000)), "deeper than the limit");
    assert_error_contains(parse_type(&"array<".repeat(100_000)), "deeper than the limit");
    let Filter::Or(parts) = parse_filter(&vec!["a = 1"; 20_000].join(" or ")).unwrap() else { panic!() };
    assert_eq!(parts.len(), 20_000);
}

#[test]
fn unicode_escapes_are_read_in_names_and_text() {
    assert_eq!(parse_path(r#"u&"a\001B'\\""".U&"\+01F60E""#).unwrap().parts(), ["a\u{1b}'\\\"", "😎"]);
    assert_eq!(parse_filter(r"a = U&'\000D'''"), Ok(Filter::compare("a", Op::Eq, "\r'")));
    assert_error_contains(parse_path(r#"U&"\D800""#), "escape");
}

#[test]
fn unterminated_quotes_and_comments_are_reported() {
    assert_error_contains(parse_filter("a = 'it's'"), "write a quote inside text twice");
    assert_error_contains(parse_filter("\"a = 1"), "around a name");
    assert_error_contains(parse_filter("a /* = 1"), "*/");
}
