//! Evolving the partition spec.

use firn_spec::{
    ColumnPath, FIRST_PARTITION_FIELD_ID, FieldId, FormatVersion, PartitionField, Schema, TableMetadata,
    Transform, find_by_name,
};

use crate::change::format_term;
use crate::metadata_util::{default_partition_name, new_ddl_resolver};
use crate::{Error, PartitionTerm, Result};

/// The fields of the next default spec.
pub(crate) struct PartitionSpecUpdate<'a> {
    base: &'a TableMetadata,
    pub(crate) fields: Vec<PartitionField>,
    last_id: FieldId,
}

impl<'a> PartitionSpecUpdate<'a> {
    pub(crate) fn new(base: &'a TableMetadata) -> Self {
        let used = base.specs().iter().flat_map(|spec| &spec.fields).map(|field| field.field_id);
        let last_id = used.fold(base.last_partition_id().max(FIRST_PARTITION_FIELD_ID - 1), FieldId::max);
        Self { base, fields: base.default_spec().fields.clone(), last_id }
    }

    pub(super) fn add(&mut self, term: &PartitionTerm, schema: &Schema) -> Result<()> {
        let source_id = new_ddl_resolver(self.base, schema).resolve(&term.column)?.id;
        let is_same =
            |field: &&PartitionField| field.source_id == source_id && field.transform == term.transform;
        // Reuse the ID of an equivalent earlier field, so that manifests of different specs agree. In v1, IDs are
        // positional.
        let default_fields = &self.base.default_spec().fields;
        let historical_fields =
            self.base.specs().iter().filter(|_| !self.is_v1()).flat_map(|spec| &spec.fields);
        // A table upgraded from v1 may have given one ID to several fields.
        let is_reusable = |old: &&PartitionField| {
            self.fields
                .iter()
                .all(|current| current.field_id != old.field_id || current.transform == Transform::Void)
        };
        let reusable = default_fields.iter().chain(historical_fields).filter(is_same).find(is_reusable);
        let default_name =
            || default_partition_name(&term.transform, &schema.path_of(source_id).unwrap_or_default(), true);
        let name =
            term.name.clone().or(reusable.map(|field| field.name.clone())).unwrap_or_else(default_name);

        let conflicts = |field: &&PartitionField| {
            field.transform != Transform::Void && (is_same(field) || field.name == name)
        };
        if let Some(existing) = self.fields.iter().find(conflicts) {
            let existing = self.format_field(existing, schema);
            return Err(Error::DuplicatePartitionField { term: term.to_string(), existing });
        }
        let field_id =
            reusable.map(|field| field.field_id).or(self.last_id.checked_add(1)).ok_or_else(|| {
                Error::Definition(
                    "the table has run out of partition field IDs; copy its rows to a new table".into(),
                )
            })?;
        self.last_id = self.last_id.max(field_id);
        for void in self.fields.iter_mut().filter(|field| field.name == name) {
            void.name = format!("{name}_{}", void.field_id);
        }
        let field = PartitionField::new(source_id, field_id, name, term.transform.clone());
        match self.fields.iter_mut().find(|void| void.field_id == field_id) {
            Some(void) => *void = field,
            None => self.fields.push(field),
        }
        Ok(())
    }

    pub(super) fn drop(&mut self, term: &PartitionTerm, schema: &Schema) -> Result<()> {
        // An earlier change in the list may have dropped the source column.
        let source =
            schema.resolve(&term.column).or_else(|_| self.base.current_schema().resolve(&term.column));
        let by_transform = self.fields.iter().find(|field| {
            source.as_ref().is_ok_and(|source| source.id == field.source_id)
                && field.transform == term.transform
        });
        let by_name = || match (&term.transform, term.column.parts()) {
            (Transform::Identity, [name]) => find_by_name(&self.fields, name, |field| &field.name).ok()?,
            _ => None,
        };
        let Some(id) = by_transform.or_else(by_name).map(|field| field.field_id) else {
            let live = self.fields.iter().filter(|field| field.transform != Transform::Void);
            let fields = live.map(|field| self.format_field(field, schema)).collect();
            return Err(Error::UnknownPartitionField { term: term.to_string(), fields });
        };
        self.remove(|field| field.field_id == id);
        Ok(())
    }

    pub(crate) fn set(&mut self, terms: &[PartitionTerm], schema: &Schema) -> Result<()> {
        self.remove(|_| true);
        terms.iter().try_for_each(|term| self.add(term, schema))
    }

    /// Removes the matching fields. In v1 IDs are positional, so a committed field is retained with the `void`
    /// transform.
    fn remove(&mut self, is_removed: impl Fn(&PartitionField) -> bool) {
        let void_field_count = if self.is_v1() { self.base.default_spec().fields.len() } else { 0 };
        let mut position = 0;
        self.fields.retain_mut(|field| {
            position += 1;
            if !is_removed(field) {
                return true;
            }
            field.transform = Transform::Void;
            position <= void_field_count
        });
        if self.is_v1() {
            for (field, id) in self.fields.iter_mut().zip(FIRST_PARTITION_FIELD_ID..).skip(void_field_count) {
                field.field_id = id;
            }
            self.last_id = self.fields.last().map_or(FIRST_PARTITION_FIELD_ID - 1, |field| field.field_id);
        }
    }

    fn is_v1(&self) -> bool {
        self.base.format_version() == FormatVersion::V1
    }

    fn format_field(&self, field: &PartitionField, schema: &Schema) -> String {
        let column = schema
            .path_of(field.source_id)
            .unwrap_or_else(|| crate::get_latest_path(self.base, field.source_id));
        format_term(&field.transform, &column)
    }
}

/// Returns the ID of the column that has the name of `field`, unless `field` is that column's identity partition.
pub(crate) fn find_conflicting_column(field: &PartitionField, schema: &Schema) -> Option<FieldId> {
    let is_named = |path: ColumnPath| path.parts().join(".") == field.name;
    let mut candidates = schema.walk().filter(|column| field.name.ends_with(&column.name));
    let column = candidates.find(|column| schema.path_of(column.id).is_some_and(is_named))?;
    let is_identity_of_column =
        column.id == field.source_id && matches!(field.transform, Transform::Identity | Transform::Void);
    (!is_identity_of_column).then_some(column.id)
}
