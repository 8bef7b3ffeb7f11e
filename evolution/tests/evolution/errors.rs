//! The error variant of each invalid change.

use firn_evolution::Error;
use firn_spec::{Error as Spec, NameHint};

use crate::support::Table;

fn table() -> Table {
    Table::new(
        "(id INT NOT NULL, n BIGINT, price DECIMAL(9, 2), day DATE, f FLOAT NOT NULL, s STRUCT<a: INT NOT NULL>, \
         xs ARRAY<STRUCT<y: INT NOT NULL>>, ns ARRAY<INT>, m MAP<STRUCT<k: INT>, INT>, PRIMARY KEY (id))",
    )
}

macro_rules! assert_rejected {
    ($table:expr, $pattern:pat, $($clauses:expr),+) => {
        for clauses in [$($clauses),+] {
            let error = $table.expect_error(clauses);
            assert!(matches!(error, $pattern), "{clauses}: {error:?}");
        }
    };
}

#[test]
fn a_missing_or_just_dropped_column_cannot_be_changed() {
    assert_rejected!(
        table(),
        Error::Spec(Spec::UnknownColumn { .. }),
        "ADD nope.x INT",
        "DROP s, ADD s.b INT",
        "DROP nope",
        "RENAME nope TO x",
        "DROP n, ALTER n TYPE BIGINT",
        "ALTER nope FIRST",
        "ALTER n AFTER nope",
        "SET IDENTIFIER FIELDS nope"
    );
}

#[test]
fn the_error_for_an_old_name_gives_the_new_one() {
    let mut table = table();
    table.alter("RENAME n TO total KEEP ALIAS");
    let Error::Spec(Spec::UnknownColumn { hint, .. }) = table.expect_error("DROP n") else { panic!() };
    assert_eq!(hint, NameHint::RenamedTo("total".into()));
}

#[test]
fn only_a_struct_takes_new_fields() {
    assert_rejected!(table(), Error::NotAStruct { .. }, "ADD n.x INT", "ADD ns.x INT", "ADD m.value.x INT");
}

#[test]
fn names_conflict_case_insensitively() {
    assert_rejected!(
        table(),
        Error::NameTaken { .. },
        "ADD n INT",
        "ADD N INT",
        "ADD x INT, ADD x INT",
        "RENAME n TO PRICE",
        "ADD t STRUCT<a: INT, A: INT>"
    );
    assert_rejected!(table(), Error::Spec(Spec::Invalid(_)), "ADD \"s.a\" INT");
    assert_eq!(table().evolve("RENAME n TO N").metadata().current_schema().fields()[1].name, "N");
}

#[test]
fn a_new_required_column_needs_a_default() {
    assert_rejected!(
        table(),
        Error::RequiredWithoutDefault { .. },
        "ADD x INT NOT NULL",
        "ADD s.x INT NOT NULL"
    );
    assert_rejected!(Table::v3("(a INT)"), Error::Spec(Spec::Invalid(_)), "ADD x UNKNOWN NOT NULL");
}

#[test]
fn a_default_must_fit_its_column() {
    let table = Table::v3("(a INT, s STRUCT<x: INT>, v VARIANT)");
    assert_rejected!(
        table,
        Error::Spec(Spec::InvalidValue { .. }),
        "ALTER a SET DEFAULT 'x'",
        "ALTER a SET DEFAULT 1.5",
        "ALTER v SET DEFAULT 1",
        "ALTER s SET DEFAULT '{\"4\": 1}'"
    );
}

#[test]
fn list_element_and_map_value_are_not_struct_fields() {
    assert_rejected!(
        table(),
        Error::NotAStructField { .. },
        "DROP xs.element",
        "DROP m.value",
        "RENAME ns.element TO e",
        "ALTER m.value FIRST"
    );
}

#[test]
fn nothing_in_a_map_key_changes() {
    assert_rejected!(
        table(),
        Error::MapKey { .. },
        "DROP m.key",
        "DROP m.key.k",
        "RENAME m.key.k TO j",
        "ALTER m.key.k TYPE BIGINT",
        "ALTER m.key DROP NOT NULL",
        "ADD m.key.j INT",
        "ALTER m TYPE MAP<STRUCT<k: BIGINT>, INT>"
    );
}

#[test]
fn only_the_promotions_of_the_spec_are_allowed() {
    assert_rejected!(
        table(),
        Error::IllegalPromotion { .. },
        "ALTER n TYPE INT",
        "ALTER id TYPE STRING",
        "ALTER id TYPE DOUBLE",
        "ALTER price TYPE DECIMAL(12, 4)",
        "ALTER price TYPE DECIMAL(8, 2)",
        "ALTER day TYPE TIMESTAMPTZ",
        "ALTER n TYPE STRUCT<a: BIGINT>",
        "ALTER s TYPE INT"
    );
    assert_rejected!(table(), Error::ImplicitDrop { .. }, "ALTER s TYPE STRUCT<b: INT>");
}

#[test]
fn a_field_moves_only_among_its_siblings() {
    assert_rejected!(table(), Error::MoveToItself { .. }, "ALTER n AFTER n", "ALTER s.a BEFORE a");
    assert_rejected!(
        table(),
        Error::MoveBetweenStructs { .. },
        "ALTER s.a AFTER id",
        "ALTER n AFTER s.a",
        "ADD s.b INT AFTER id"
    );
}

#[test]
fn an_identifier_field_stays_present_required_and_primitive() {
    assert_rejected!(table(), Error::IdentifierField { .. }, "DROP id", "ALTER id DROP NOT NULL");
    assert_rejected!(table(), Error::NotAnIdentifier { .. }, "DROP IDENTIFIER FIELDS n");
    assert_rejected!(
        table(),
        Error::Spec(Spec::Invalid(_)),
        "SET IDENTIFIER FIELDS n",
        "SET IDENTIFIER FIELDS f",
        "SET IDENTIFIER FIELDS s.a",
        "SET IDENTIFIER FIELDS xs.y"
    );
}

#[test]
fn no_struct_or_table_is_left_empty() {
    assert_rejected!(table(), Error::NoFieldsLeft { parent: Some(_) }, "DROP s.a", "DROP xs.y");
    assert_rejected!(Table::new("(a INT)"), Error::NoFieldsLeft { parent: None }, "DROP a");
}

#[test]
fn version_3_features_need_an_explicit_upgrade() {
    assert_rejected!(
        table(),
        Error::Spec(Spec::NeedsFormatVersion { .. }),
        "ADD x VARIANT",
        "ADD s.x ARRAY<GEOMETRY>",
        "ADD x TIMESTAMP(9)",
        "ADD x INT DEFAULT 1",
        "ALTER n SET DEFAULT 1",
        "ALTER day TYPE TIMESTAMP"
    );
    assert!(!table().evolve("SET TBLPROPERTIES ('format-version'='3'), ADD x VARIANT").is_empty());
    assert_rejected!(table(), Error::Spec(Spec::Invalid(_)), "SET TBLPROPERTIES ('format-version'='1')");
}

#[test]
fn a_source_of_the_default_spec_or_order_cannot_be_dropped() {
    let table = Table::new("(a INT, s STRUCT<b: INT>, c INT) PARTITIONED BY (bucket(4, s.b)) SORTED BY (c)");
    assert_rejected!(table, Error::PartitionSource { .. }, "DROP s");
    assert_rejected!(table, Error::SortSource { .. }, "DROP c");
    assert!(table.expect_error("DROP s").to_string().ends_with("DROP PARTITION FIELD bucket(4, s.b)"));
}

#[test]
fn a_column_cannot_take_the_name_of_a_partition_field_of_another() {
    let mut table = Table::new("(p INT, ts TIMESTAMP, x INT) PARTITIONED BY (p, days(ts))");
    table.alter("RENAME p TO q, DROP PARTITION FIELD ts_day");
    assert_rejected!(
        table,
        Error::PartitionNameConflict { .. },
        "ADD p INT",
        "RENAME x TO ts_day",
        "ADD PARTITION FIELD years(ts) AS x"
    );
}

#[test]
fn existing_name_conflict_does_not_block_other_changes() {
    let mut table = Table::new("(q INT, p INT) PARTITIONED BY (q)");
    table.edit(|json| json["partition-specs"][0]["fields"][0]["name"] = "p".into());
    assert!(!table.evolve("ADD r INT").is_empty());
}

#[test]
fn a_date_cannot_be_promoted_if_any_spec_would_give_other_values() {
    let mut table = Table::v3("(a DATE, b DATE, c DATE) PARTITIONED BY (a, bucket(4, b), months(c))");
    table.alter("DROP PARTITION FIELD a");
    assert_rejected!(
        table,
        Error::PromotionChangesPartition { .. },
        "ALTER a TYPE TIMESTAMP",
        "ALTER b TYPE TIMESTAMP_NS"
    );
    assert!(!table.evolve("ALTER c TYPE TIMESTAMP").is_empty());
}

#[test]
fn invalid_property_is_rejected() {
    assert_rejected!(
        table(),
        Error::Property { .. },
        "SET TBLPROPERTIES ('write.delete.mode'='merge_on_read')",
        "SET TBLPROPERTIES ('write.target-file-size-bytes'='128MB')",
        "SET TBLPROPERTIES ('current-snapshot-id'='1')",
        "UNSET TBLPROPERTIES ('format-version')"
    );
}
