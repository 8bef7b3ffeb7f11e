//! Metadata columns and row lineage.

use firn_spec::arrow::schema_to_arrow;
use firn_spec::{FormatVersion, MetadataColumn, Schema, Update};

use crate::deletes::write_deletion_vectors;
use crate::fixture::*;

const LINEAGE: &str = "id, _row_id, _last_updated_sequence_number";

#[test]
fn rows_inherit_ids_by_position_and_keep_them_through_pruning_and_deletes() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    fixture.append(r#"{"id":1} {"id":2}"#);
    let file = fixture.append(r#"{"id":3} {"id":4} {"id":5}"#);
    fixture.commit(write_deletion_vectors(&fixture, &[(&file, &[0])]));
    assert_eq!(fixture.read_rows(LINEAGE), ["1|0|1", "2|1|1", "4|3|2", "5|4|2"]);
    assert_eq!(fixture.read_rows("_file, _pos, _row_id where id = 5"), [format!("{}|2|4", file.path)]);
    assert_eq!(
        fixture.read_rows("id where _row_id = 3 or _last_updated_sequence_number < 2"),
        ["1", "2", "4"]
    );
}

#[test]
fn materialized_lineage_overrides_inheritance_except_where_null() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    let lineage_fields = [MetadataColumn::RowId, MetadataColumn::LastUpdatedSequenceNumber]
        .map(|column| column.field().clone());
    let schema = Schema::new([field(1, "id", "int")].into_iter().chain(lineage_fields).collect());
    let json = r#"{"id":1,"_row_id":70,"_last_updated_sequence_number":0} {"id":2,"_row_id":71} {"id":3}"#;
    let rows = parse_batch(schema_to_arrow(&schema), json);
    fixture.commit([firn_spec::DataFile {
        metrics: compute_metrics(&rows),
        ..fixture.write_file_with(&rows, zstd_properties())
    }]);
    assert_eq!(fixture.read_rows(LINEAGE), ["1|70|0", "2|71|1", "3|2|1"]);
    assert_eq!(fixture.read_rows("id where _row_id = 2"), ["3"]);
}

#[test]
fn lineage_is_null_until_the_first_commit_after_an_upgrade() {
    let mut fixture = TableFixture::with_version(2, [field(1, "id", "int")]);
    fixture.append(r#"{"id":1}"#);
    fixture.apply(&[Update::UpgradeFormatVersion { format_version: FormatVersion::V3 }]);
    assert_eq!(fixture.read_rows(LINEAGE), ["1|null|null"]);
    fixture.append(r#"{"id":2}"#);
    assert_eq!(fixture.read_rows(LINEAGE), ["1|0|1", "2|1|2"]);
    assert_eq!(run_scan(fixture.scan(LINEAGE).at(firn_spec::At::Snapshot(1))).unwrap().0, ["1|null|null"]);
}
