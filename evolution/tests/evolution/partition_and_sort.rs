//! Partition specs and sort orders. Expected names and IDs are those that Java gives.

use firn_evolution::{Error, sort_keys};

use crate::support::{Table, to_strings};

fn spec(table: &Table) -> Vec<String> {
    let fields = &table.metadata.default_spec().fields;
    fields.iter().map(|field| format!("{} {} {}", field.field_id, field.name, field.transform)).collect()
}

#[test]
fn re_added_partition_field_reuses_its_id() {
    let mut table = Table::new("(id INT, ts TIMESTAMP, s STRING) PARTITIONED BY (days(ts), bucket(8, id))");
    table.alter("REPLACE PARTITION FIELD days(ts) WITH hours(ts), ADD PARTITION FIELD truncate(s, 2)");
    assert_eq!(spec(&table), ["1001 id_bucket bucket[8]", "1002 ts_hour hour", "1003 s_trunc_2 truncate[2]"]);
    table.alter(
        "DROP PARTITION FIELD ts_hour, DROP PARTITION FIELD s_trunc_2, ADD PARTITION FIELD day(ts) AS d",
    );
    assert_eq!(spec(&table), ["1001 id_bucket bucket[8]", "1000 d day"]);
}

#[test]
fn version_1_keeps_a_dropped_partition_field_as_void() {
    let mut table = Table::new("(a INT, b INT) PARTITIONED BY (a) TBLPROPERTIES ('format-version'='1')");
    table.alter("DROP PARTITION FIELD a, ADD PARTITION FIELD b");
    assert_eq!(spec(&table), ["1000 a void", "1001 b identity"]);
    table.alter("ADD PARTITION FIELD a");
    assert_eq!(spec(&table), ["1000 a_1000 void", "1001 b identity", "1002 a identity"]);
    assert!(table.evolve("SET PROPERTIES partitioning = ARRAY['a', 'b']").is_empty());
}

#[test]
fn the_source_of_an_earlier_spec_or_order_can_be_dropped() {
    let mut table = Table::new("(a INT, x INT) PARTITIONED BY (bucket(4, x)) SORTED BY (x)");
    table.alter("DROP COLUMN x, DROP PARTITION FIELD bucket(4, x), WRITE UNORDERED");
    assert_eq!((table.columns().as_str(), table.metadata.specs().len()), ("a INT", 2));
}

#[test]
fn duplicate_unknown_or_invalid_partition_field_is_rejected() {
    let table = Table::new("(a INT, xs ARRAY<INT>) PARTITIONED BY (bucket(4, a))");
    assert!(matches!(
        table.expect_error("ADD PARTITION FIELD bucket(a, 4)"),
        Error::DuplicatePartitionField { .. }
    ));
    assert!(
        table.expect_error("DROP PARTITION FIELD a").to_string().ends_with("partitioned by bucket(4, a)")
    );
    assert!(table.expect_error("ADD PARTITION FIELD days(a)").to_string().contains("does not apply"));
    assert!(table.expect_error("ADD PARTITION FIELD xs.element").to_string().contains("list"));
}

#[test]
fn write_ordered_by_sets_the_order_and_the_distribution_as_spark_does() {
    let mut table = Table::new("(a INT, b STRING)");
    table.alter("WRITE ORDERED BY a DESC, truncate(2, b) NULLS LAST");
    assert_eq!(
        to_strings(sort_keys(&table.metadata)),
        ["a DESC NULLS LAST", "truncate(2, b) ASC NULLS LAST"]
    );
    assert_eq!(table.property("write.distribution-mode"), Some("range"));
    table.alter("WRITE DISTRIBUTED BY PARTITION LOCALLY ORDERED BY (b)");
    assert_eq!(
        (table.metadata.default_sort_order().order_id, table.property("write.distribution-mode")),
        (2, Some("hash"))
    );
    table.alter("WRITE UNORDERED");
    assert_eq!(table.metadata.default_sort_order().order_id, 0);
}
