//! Lookups in table metadata that several modules share.

use firn_spec::{
    ColumnPath, Field, FieldId, Literal, Names, PartitionField, RefKind, Schema, Snapshot, SortField,
    TableMetadata, Transform, Type, Value, fold_name,
};

use crate::{PartitionTerm, Result, SortKey};

/// The default partition spec as unbound terms, without void fields. A term has a name only if it is not the default.
pub fn partition_terms(table: &TableMetadata) -> Vec<PartitionTerm> {
    let active_fields = table.default_spec().fields.iter().filter(|field| field.transform != Transform::Void);
    active_fields.map(|field| to_partition_term(field, get_latest_path(table, field.source_id))).collect()
}

pub(crate) fn to_partition_term(field: &PartitionField, column: ColumnPath) -> PartitionTerm {
    let is_default_name = [false, true]
        .iter()
        .any(|with_argument| field.name == default_partition_name(&field.transform, &column, *with_argument));
    PartitionTerm {
        transform: field.transform.clone(),
        column,
        name: (!is_default_name).then(|| field.name.clone()),
    }
}

/// The default name of a partition field, as in Java. Java includes the argument when it evolves an existing table,
/// which may then have two bucket or truncate fields on one column.
pub(crate) fn default_partition_name(
    transform: &Transform,
    source: &ColumnPath,
    with_argument: bool,
) -> String {
    let source = source.parts().join(".");
    match transform {
        Transform::Identity => source,
        Transform::Bucket(count) if with_argument => format!("{source}_bucket_{count}"),
        Transform::Truncate(width) if with_argument => format!("{source}_trunc_{width}"),
        Transform::Bucket(_) => format!("{source}_bucket"),
        Transform::Truncate(_) => format!("{source}_trunc"),
        Transform::Void => format!("{source}_null"),
        _ => format!("{source}_{transform}"),
    }
}

/// The default sort order by column names.
pub fn sort_keys(table: &TableMetadata) -> Vec<SortKey> {
    table
        .default_sort_order()
        .fields
        .iter()
        .map(|field| to_sort_key(field, get_latest_path(table, field.source_id)))
        .collect()
}

pub(crate) fn to_sort_key(field: &SortField, column: ColumnPath) -> SortKey {
    SortKey {
        transform: field.transform.clone(),
        column,
        direction: field.direction,
        null_order: field.null_order,
    }
}

/// Creates a resolver that ignores aliases, because DDL must use a column's current name.
pub(crate) fn new_ddl_resolver<'a>(table: &'a TableMetadata, schema: &'a Schema) -> Names<'a> {
    Names::for_table(table, schema).without_aliases()
}

pub(crate) fn bind_sort_keys(keys: &[SortKey], names: &Names) -> Result<Vec<SortField>> {
    let bind = |key: &SortKey| {
        Ok(SortField::new(
            names.resolve(&key.column)?.id,
            key.transform.clone(),
            key.direction,
            key.null_order,
        ))
    };
    keys.iter().map(bind).collect()
}

pub(crate) fn branch_heads(table: &TableMetadata) -> impl Iterator<Item = (&str, &Snapshot)> {
    let branches = table.refs().iter().filter(|(_, reference)| reference.kind == RefKind::Branch);
    branches.filter_map(|(name, branch)| Some((name.as_str(), &**table.snapshot(branch.snapshot_id)?)))
}

/// Every field of `schema`, with its parent's ID.
pub(crate) fn walk_with_parents(schema: &Schema) -> impl Iterator<Item = (Option<FieldId>, &Field)> {
    let inner =
        schema.walk().flat_map(|parent| parent.ty.children().iter().map(|field| (Some(parent.id), field)));
    schema.columns().map(|column| (None, column)).chain(inner)
}

/// The field's path in the current schema or, if it was dropped, in the latest schema that has it.
pub(crate) fn get_latest_path(table: &TableMetadata, id: FieldId) -> ColumnPath {
    let path = table.latest_schema_with(id).and_then(|schema| schema.path_of(id));
    path.unwrap_or_else(|| format!("field {id}").as_str().into())
}

/// The literal that sets a default to this value.
pub(crate) fn to_default_literal(default: Option<&Value>, ty: &Type) -> Literal {
    match default {
        None => Literal::Null,
        Some(value) if ty.is_nested() => Literal::String(value.to_text(ty)),
        Some(value) => Literal::Typed(value.clone(), ty.clone()),
    }
}

/// Whether the names are equal, ignoring case.
pub(crate) fn is_same_name(a: &str, b: &str) -> bool {
    fold_name(a) == fold_name(b)
}

/// The name of `ty` without its children, such as `struct`, `list` or `decimal(9, 2)`.
pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Struct(_) => "struct".into(),
        Type::List(_) => "list".into(),
        Type::Map(_) => "map".into(),
        _ => ty.to_string(),
    }
}
