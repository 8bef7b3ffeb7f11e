//! Inputs whose columns differ from the table's.

use firn_evolution::Change;
use firn_evolution::sql::parse_changes;
use firn_spec::Literal;
use firn_spec::sql::Parser;
use firn_writer::ingest::{Input, OptionHint, append_files};

use super::{IngestFixture, assert_contains, get_load_error};

async fn create_evolving_fixture(columns: &str) -> IngestFixture {
    let mut fixture = IngestFixture::with_columns(columns).await;
    fixture.options.evolve = true;
    fixture
}

fn parse_change(sql: &str) -> Change {
    Parser::parse_all(sql, parse_changes).unwrap().remove(0)
}

fn write_input(fixture: &IngestFixture, path: &str, contents: impl AsRef<[u8]>) -> Input {
    let path = fixture.directory.path().join("input").join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, contents).unwrap();
    Input::file(path)
}

#[tokio::test]
async fn an_unknown_column_is_rejected_with_the_option_that_adds_it() {
    assert_contains(
        &get_load_error("name: STRING", "nmae\nAl\n").await,
        &["no column nmae", "did you mean name", "`evolve`"],
    );
    assert_contains(&get_load_error("id: INT", "id,extra\n").await, &["no column extra"]);
}

#[tokio::test]
async fn new_fields_are_added_at_any_depth() {
    let fixture = create_evolving_fixture(
        "s: STRUCT<a: INT>, xs: ARRAY<STRUCT<a: INT>>, m: MAP<STRING, STRUCT<a: INT>>",
    )
    .await;
    fixture.load_bytes(r#"{"s": {"b": "x"}, "xs": [{"b": 1.5}], "m": {"k": {"b": true}}, "n": 1}"#).await;
    assert_eq!(
        fixture.format_rows().await,
        ["{a: NULL, b: x}|[{a: NULL, b: 1.5}]|{k: {a: NULL, b: true}}|1"]
    );
}

#[tokio::test]
async fn a_type_is_widened_only_if_a_value_needs_it() {
    let fixture = create_evolving_fixture("i: INT, f: FLOAT, d: DECIMAL(4,2), s: STRING").await;
    fixture.load_bytes("i,f,d,s\n2147483647,1.2345678,99.5,1\n").await;
    assert_eq!(fixture.format_columns().await, "i INT, f FLOAT, d DECIMAL(4, 2), s STRING");
    fixture.load_bytes("i,f,d,s\n2147483648,0.123456789,1234.5,2\n").await;
    assert_eq!(fixture.format_columns().await, "i BIGINT, f DOUBLE, d DECIMAL(6, 2), s STRING");
}

#[tokio::test]
async fn the_schema_and_the_rows_commit_together_or_not_at_all() {
    let fixture = create_evolving_fixture("id: INT").await;
    assert_contains(&fixture.get_load_error("id,extra\nx,1\n").await, &["row 1, column id"]);
    assert_eq!(fixture.format_columns().await, "id INT");
    fixture.load_bytes("id,extra\n1,1\n").await;
    assert!(fixture.load_table().await.stored().metadata_location.ends_with("v2.metadata.json"));
}

#[tokio::test]
async fn a_required_column_stays_required() {
    let fixture = create_evolving_fixture("id: INT NOT NULL, n: INT").await;
    assert_contains(&fixture.get_load_error("id,n\n,1\n").await, &["in:2: row 1", "NOT NULL"]);
}

#[tokio::test]
async fn a_former_name_is_explained_and_never_added() {
    let mut fixture = IngestFixture::with_columns("kind: STRING").await;
    fixture.alter_table(parse_change("RENAME COLUMN kind TO category")).await;
    for evolve in [false, true] {
        fixture.options.evolve = evolve;
        assert_contains(
            &fixture.get_load_error("Kind\nclick\n").await,
            &["in: column Kind was renamed to category"],
        );
    }
}

#[tokio::test]
async fn an_alias_loads_into_its_column_with_a_warning() {
    let fixture = create_evolving_fixture("kind: STRING").await;
    fixture.alter_table(parse_change("RENAME COLUMN kind TO category KEEP ALIAS")).await;
    let warnings = fixture.load_bytes("{\"category\":\"a\"}\n{\"kind\":\"b\"}\n").await;
    assert_contains(&warnings.concat(), &["kind is an alias"]);
    assert_eq!(
        (fixture.format_columns().await, fixture.format_rows().await),
        ("category STRING".into(), vec!["a".into(), "b".into()])
    );
}

#[tokio::test]
async fn a_dropped_name_becomes_a_new_column_with_a_warning() {
    let fixture = create_evolving_fixture("id: INT, email: STRING").await;
    fixture.load_bytes("id,email\n1,old\n").await;
    fixture.alter_table(parse_change("DROP COLUMN email")).await;
    assert_contains(&fixture.load_bytes("id,email\n2,new\n").await.concat(), &["email was dropped"]);
    assert_eq!(fixture.format_rows().await, ["1|NULL", "2|new"]);
}

#[tokio::test]
async fn a_column_is_not_added_until_a_value_implies_its_type() {
    let fixture = create_evolving_fixture("id: INT").await;
    let warnings = fixture.load_bytes(r#"{"id":1,"n":null,"s":{"a":1,"b":null}}"#).await;
    assert_contains(&warnings.concat(), &["did not add n, s.b"]);
    assert_contains(&fixture.load_bytes("id,n\n2,\n").await.concat(), &["did not add n"]);
    assert_eq!(fixture.format_columns().await, "id INT, s STRUCT<a: BIGINT>");

    assert!(fixture.load_bytes(r#"{"id":3,"n":5,"o":{"a":1},"l":[{"z":1}]}"#).await.is_empty());
    let added = "n BIGINT, o STRUCT<a: BIGINT>, l ARRAY<STRUCT<z: BIGINT>>";
    assert_eq!(fixture.format_columns().await, format!("id INT, s STRUCT<a: BIGINT>, {added}"));
}

#[tokio::test]
async fn empty_values_that_imply_no_type_are_rejected_and_never_lost() {
    let fixture = create_evolving_fixture("id: INT").await;
    for value in ["[]", "{}", "[null]", r#"{"a":null}"#] {
        let message = fixture.get_load_error(format!(r#"{{"id":1,"new":{value}}}"#)).await;
        assert_contains(&message, &["column new", "no type", "ADD COLUMN new"]);
    }
    fixture.load_bytes(r#"{"new":[]} {"new":[7]} {"new":null}"#).await;
    assert_eq!(fixture.format_rows().await, ["NULL|NULL", "NULL|[7]", "NULL|[]"]);
}

#[tokio::test]
async fn a_column_of_null_markers_is_not_omitted() {
    let fixture = create_evolving_fixture("id: INT").await;
    fixture.load_bytes("id,country\n1,NA\n").await;
    assert_eq!(fixture.format_rows().await, ["1|NA"]);
}

#[tokio::test]
async fn a_new_table_omits_columns_of_nulls_unless_it_has_no_others() {
    for (csv, columns) in [("id,n\n1,\n", "id BIGINT"), ("id,n\n", "id STRING, n STRING")] {
        let mut fixture = IngestFixture::new();
        fixture.options.evolve = true;
        fixture.load_bytes(csv).await;
        assert_eq!(fixture.format_columns().await, columns);
    }
}

#[tokio::test]
async fn an_unknown_key_becomes_a_column_only_with_evolve() {
    let mut fixture = IngestFixture::with_columns("id: INT").await;
    let list_inputs = |fixture: &IngestFixture| vec![write_input(fixture, "day=2024-01-31/0.csv", "id\n1\n")];
    let result = append_files(&fixture.resolve_destination().await, list_inputs(&fixture), &fixture.options)
        .await
        .unwrap();
    assert_contains(&result.warnings[0], &["\"day\""]);
    assert_eq!(result.find_hint(&result.warnings[0]), Some(OptionHint::AddColumn));
    fixture.options.evolve = true;
    fixture.load_inputs(list_inputs(&fixture)).await.unwrap();
    assert_eq!(fixture.format_columns().await, "id INT, day DATE");
    assert_eq!(fixture.format_rows().await, ["1|2024-01-31", "1|NULL"]);

    let invalid = write_input(&fixture, "day=soon/0.csv", "id\n1\n");
    assert_contains(&fixture.load_inputs(vec![invalid]).await.unwrap_err(), &["column day", "\"soon\""]);
}

#[tokio::test]
async fn a_missing_key_takes_the_write_default_and_a_null_does_not() {
    let fixture = IngestFixture::with_columns("id: INT, kind: STRING, v: VARIANT").await;
    fixture.alter_table(Change::SetDefault { column: "kind".into(), default: Literal::from("web") }).await;
    fixture.load_bytes("{\"id\":1}\n{\"id\":2,\"kind\":null}\n{\"id\":3,\"kind\":\"app\"}\n").await;
    fixture.load_bytes("id\n4\n").await;
    assert_eq!(fixture.format_rows().await, ["1|web|NULL", "2|NULL|NULL", "3|app|NULL", "4|web|NULL"]);
}
