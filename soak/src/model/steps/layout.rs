//! Steps that change the partition spec, sort order, write properties and format version.

use super::ModelStep;
use crate::model::generator::Generator;
use crate::model::partition::{PartitionField, Transform};
use crate::model::schema::{FieldPath, join, quote_identifier};
use crate::model::table::Model;
use crate::model::value::quote_string;

fn choose_source_field<'a>(generator: &mut Generator, model: &'a Model) -> Option<FieldPath<'a>> {
    generator.choose_from(
        model
            .schema
            .paths()
            .into_iter()
            .filter(|path| path.is_outside_collections() && path.field().field_type.is_ordered()),
    )
}

pub(super) fn alter_partition_spec(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    if generator.index_below(2) < model.partitioning.len() {
        let field = model.partitioning.remove(generator.index_below(model.partitioning.len()));
        return Some(ModelStep::alter(
            "partitioning",
            &format!("DROP PARTITION FIELD {}", quote_identifier(&field.name)),
        ));
    }
    let path = choose_source_field(generator, model)?;
    let bucket = Transform::Bucket(generator.choose(&[2, 3]));
    let truncate = Transform::Truncate(generator.choose(&[1, 2, 10]));
    let transforms = [
        Transform::Identity,
        bucket,
        truncate,
        Transform::Year,
        Transform::Month,
        Transform::Day,
        Transform::Hour,
    ];
    let allows_invalid = generator.one_in(12);
    let transform = generator.choose_from(
        transforms
            .into_iter()
            .filter(|transform| allows_invalid || transform.applies_to(path.field().field_type)),
    )?;
    let name = format!("{}{}", generator.choose(&["p", "", "é/ ."]), model.past_partitioning.len());
    let sql = format!("ADD PARTITION FIELD {} AS {}", transform.sql(&path.sql()), quote_identifier(&name));
    let field = PartitionField { name, source: path.field().id, transform };
    let is_duplicate =
        model.partitioning.iter().any(|old| (old.source, old.transform) == (field.source, transform));
    let step = ModelStep::alter("partitioning", &sql)
        .expect_error_if(
            !transform.applies_to(path.field().field_type),
            "the transform does not apply to the source type",
        )
        .expect_error_if(is_duplicate, "the partition field already exists");
    model.past_partitioning.push(field.clone());
    model.partitioning.push(field);
    Some(step)
}

pub(super) fn alter_sort_order(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    if model.sort_key.take().is_some() {
        return Some(ModelStep::alter("sort order", "WRITE UNORDERED"));
    }
    let path = choose_source_field(generator, model)?;
    let sql =
        format!("WRITE ORDERED BY {} {}", path.sql(), generator.choose(&["ASC", "DESC", "ASC NULLS LAST"]));
    model.sort_key = Some(path.field().id);
    Some(ModelStep::alter("sort order", &sql))
}

/// Generates table properties. Tiny row groups and pages let a few rows exercise every level of statistics.
pub(super) fn generate_properties(generator: &mut Generator, version: u8) -> String {
    let modes = if version == 1 {
        &["copy-on-write"][..]
    } else {
        &["copy-on-write", "merge-on-read", "merge-on-read"]
    };
    let choices: [(&str, &[&str]); 9] = [
        ("write.delete.mode", modes),
        ("write.update.mode", modes),
        ("write.parquet.row-group-limit", &["2", "3", "1000", "1000"]),
        ("write.parquet.page-row-limit", &["1", "2", "1000"]),
        ("write.parquet.page-version", &["v1", "v1", "v2"]),
        ("write.parquet.compression-codec", &["uncompressed", "uncompressed", "snappy", "lz4", "zstd"]),
        ("write.parquet.shred-variants", &["true", "true", "true", "false"]),
        (
            "write.metadata.metrics.default",
            &["truncate(16)", "truncate(16)", "truncate(1)", "full", "counts", "none"],
        ),
        ("commit.manifest.min-count-to-merge", &["2", "4", "100"]),
    ];
    join(choices.map(|(key, values)| format!("'{key}'='{}'", generator.choose(values))), ", ")
}

pub(super) fn set_properties(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let column = join(choose_source_field(generator, model)?.0.iter().map(|field| field.name.clone()), ".");
    let key = |setting| quote_string(&format!("write.parquet.bloom-filter-{setting}.column.{column}"));
    let bloom_filter = format!("{}='true', {}='16'", key("enabled"), key("ndv"));
    let sql =
        format!("SET TBLPROPERTIES ({}, {bloom_filter})", generate_properties(generator, model.version));
    Some(ModelStep::alter("properties", &sql))
}

pub(super) fn change_format_version(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let version = generator.choose(&[2, 3, 3]);
    let sql = format!(
        "SET TBLPROPERTIES ('format-version'='{version}', {})",
        generate_properties(generator, version)
    );
    let before = std::mem::replace(&mut model.version, version);
    (before != version).then(|| {
        ModelStep::alter("upgrade", &sql)
            .expect_error_if(version < before, "the format version cannot be downgraded")
    })
}
