//! Evolution of metadata that only other engines or library callers can produce.

use firn_evolution::sql::show_create_table;
use firn_evolution::{Change, Error, Position, evolve};
use firn_spec::{Crs, Field, Schema, TableDefinition, TableMetadata, Type, Value};
use serde_json::{Value as Json, json};

use crate::support::Table;

fn partitioned_by(fields: Json) -> Table {
    let mut table = Table::v3("(a INT, d DATE, z INT)");
    table.edit(|json| {
        json["partition-specs"][0]["fields"] = fields;
        json["last-partition-id"] = json!(1000);
    });
    table
}

fn add(field: Field) -> Change {
    Change::AddColumn { parent: Default::default(), field, position: Position::Last, if_not_exists: false }
}

#[test]
fn a_source_of_a_transform_of_several_columns_is_neither_dropped_nor_promoted_from_a_date() {
    let table = partitioned_by(
        json!([{"name": "zo", "transform": "zorder", "source-ids": [1, 2], "field-id": 1000}]),
    );
    assert_eq!(
        table.expect_error("DROP d"),
        Error::PartitionSource { column: "d".into(), term: "zo".into() }
    );
    assert!(matches!(table.expect_error("ALTER d TYPE TIMESTAMP"), Error::PromotionChangesPartition { .. }));
    assert!(table.evolve("DROP d, DROP PARTITION FIELD zo").metadata().default_spec().fields.is_empty());
}

#[test]
fn an_unknown_transform_stays_a_name_in_a_generated_statement() {
    let table = partitioned_by(
        json!([{"name": "p", "transform": "a); DROP TABLE t; --", "source-id": 1, "field-id": 1000}]),
    );
    assert!(
        show_create_table("t", &table.metadata).contains("PARTITIONED BY (\"a); DROP TABLE t; --\"(a) AS p)")
    );
}

#[test]
fn a_partition_field_id_that_version_1_gave_twice_never_displaces_a_live_field() {
    let field =
        |name, source| json!({"name": name, "transform": "identity", "source-id": source, "field-id": 1000});
    let mut table = partitioned_by(json!([field("a", 1)]));
    table.edit(|json| {
        json["partition-specs"]
            .as_array_mut()
            .unwrap()
            .push(json!({"spec-id": 1, "fields": [field("z", 3)]}));
    });
    table.alter("ADD PARTITION FIELD z");
    let fields = &table.metadata.default_spec().fields;
    assert_eq!(
        fields.iter().map(|field| (field.source_id, field.field_id)).collect::<Vec<_>>(),
        [(1, 1000), (3, 1001)]
    );
}

#[test]
fn a_new_required_field_gets_both_defaults() {
    let field = Field { initial_default: Some(Value::Int(7)), ..Field::required(0, "n", Type::Int) };
    let evolution = evolve(&Table::v3("(a INT)").metadata, &[add(field)]).unwrap();
    assert_eq!(evolution.metadata().current_schema().fields()[1].write_default, Some(Value::Int(7)));
}

#[test]
fn no_new_field_has_a_struct_default_with_members_or_an_inlined_crs() {
    let point = Field::optional(1, "s", Type::Struct(vec![Field::optional(2, "x", Type::Int)]));
    for (field, expected_message) in [
        (
            Field { write_default: Some(Value::Struct(vec![(2, Some(Value::Int(1)))])), ..point },
            "NULL or '{}'",
        ),
        (
            Field::optional(1, "g", Type::Geometry(Crs::new("{\"type\": \"GeographicCRS\"}"))),
            "CRS that is a name",
        ),
    ] {
        let created = TableMetadata::create("/t", &TableDefinition::new(Schema::new(vec![field.clone()])));
        let added = evolve(&Table::v3("(a INT)").metadata, &[add(field)]);
        for message in [created.unwrap_err().to_string(), added.unwrap_err().to_string()] {
            assert!(message.contains(expected_message), "{message}");
        }
    }
}

#[test]
fn an_id_is_never_given_twice_once_the_highest_is_taken() {
    for (pointers, clause) in [
        (&["/schemas/0/schema-id", "/current-schema-id"][..], "ADD b INT"),
        (&["/partition-specs/0/spec-id", "/default-spec-id"], "ADD PARTITION FIELD a"),
        (&["/sort-orders/0/order-id", "/default-sort-order-id"], "WRITE ORDERED BY a"),
        (&["/last-partition-id"], "ADD PARTITION FIELD a"),
    ] {
        let mut table = Table::new("(a INT)");
        table.edit(|json| {
            pointers.iter().for_each(|pointer| *json.pointer_mut(pointer).unwrap() = json!(i32::MAX))
        });
        assert!(table.expect_error(clause).to_string().contains("has run out of"), "{clause}");
    }
}

#[test]
fn existing_violations_do_not_block_changes_to_other_columns() {
    let mut table = Table::new("(a INT, b INT, s STRUCT<x: INT>, t STRUCT<y: INT>)");
    table.edit(|json| {
        json["schemas"][0]["fields"][0]["write-default"] = json!(7);
        json["schemas"][0]["fields"][2]["type"]["fields"] = json!([]);
    });
    assert!(table.expect_error("ALTER b SET DEFAULT 1").to_string().contains("version 3"));
    assert!(matches!(table.expect_error("DROP t.y"), Error::NoFieldsLeft { .. }));
    for clause in
        ["ADD c INT", "RENAME a TO z", "ALTER z TYPE BIGINT", "ADD PARTITION FIELD b", "ADD s.w INT"]
    {
        table.alter(clause);
    }
    assert_eq!(table.field("z").write_default, Some(Value::Long(7)));
    assert_eq!(table.field("s.w").ty, Type::Int);
}
