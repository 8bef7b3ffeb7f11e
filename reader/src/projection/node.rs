//! Recursively resolves a table field against a file's columns.

use std::sync::Mutex;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, FieldRef, Fields};
use firn_spec::arrow::type_to_arrow;
use firn_spec::{Field, FieldId, MetadataColumn, Type, Value, VariantAccess};
use foldhash::HashMap;

use super::{ColumnInputs, FileColumn, FileSchema, ResolvedColumn, ValueSource};
use crate::read_options::ScanColumn;
use crate::variant::VariantColumn;
use crate::{Error, Result};

/// Describes how to build the array of one field.
pub(super) struct ProjectionNode {
    /// The [`FileColumn::ordinal`] of the source column, if the file has one.
    pub(super) ordinal: Option<usize>,
    pub(super) transformer: Transformer,
}

pub(super) enum Transformer {
    /// An initial default or null. The longest array built so far is cached, and sliced for shorter batches.
    Constant(Option<Value>, Type, Mutex<Option<ArrayRef>>),
    /// An absent required field without a default. It is an error only if a live row needs it.
    Missing(String, DataType),
    Partition(FieldId, Type),
    Metadata(MetadataColumn),
    Leaf {
        name: String,
        ty: Type,
    },
    Variant(Option<VariantAccess>),
    Struct(Fields, Vec<ProjectionNode>),
    List(FieldRef, Box<ProjectionNode>),
    Map {
        entries: FieldRef,
        pair: Box<[ProjectionNode; 2]>,
        /// Whether every leaf of the key is decoded. Otherwise distinct keys may look like duplicates.
        has_complete_keys: bool,
    },
}

pub(super) struct Resolver<'a> {
    file_schema: &'a FileSchema,
    constant_ids: &'a [FieldId],
    column: &'a ScanColumn,
    inputs: ColumnInputs,
}

impl<'a> Resolver<'a> {
    pub(super) fn resolve_all(
        file_schema: &'a FileSchema,
        columns: &'a [ScanColumn],
        constant_ids: &'a [FieldId],
    ) -> Result<Vec<ResolvedColumn>> {
        let top_level = index_by_id(&file_schema.columns)?;
        let resolve_column = |column: &'a ScanColumn| {
            let mut resolver = Self { file_schema, constant_ids, column, inputs: ColumnInputs::default() };
            let node = resolver.resolve_field(&column.root, &top_level)?;
            Ok(ResolvedColumn { node, inputs: resolver.inputs })
        };
        columns.iter().map(resolve_column).collect()
    }

    /// Resolves a top-level or struct field, which the file may lack.
    fn resolve_field(
        &mut self,
        field: &Field,
        siblings: &HashMap<FieldId, &FileColumn>,
    ) -> Result<ProjectionNode> {
        // Precedence: an embedded field ID, then an identity partition value, then the name mapping.
        let is_overridden = !self.file_schema.has_embedded_ids && self.constant_ids.contains(&field.id);
        let file_column =
            siblings.get(&field.id).copied().filter(|_| field.ty != Type::Unknown && !is_overridden);
        match (MetadataColumn::with_id(field.id), file_column) {
            (Some(column), _) => Ok(self.resolve_metadata_column(column, file_column)),
            (None, Some(file_column)) => self.resolve_present(field, file_column),
            (None, None) => Ok(ProjectionNode { ordinal: None, transformer: self.resolve_absent(field)? }),
        }
    }

    fn resolve_metadata_column(
        &mut self,
        column: MetadataColumn,
        file_column: Option<&FileColumn>,
    ) -> ProjectionNode {
        let file_column =
            file_column.filter(|_| !matches!(column, MetadataColumn::File | MetadataColumn::Pos));
        self.inputs.leaves.extend(file_column.map(|file_column| file_column.leaves.start));
        self.inputs.positions = matches!(column, MetadataColumn::Pos | MetadataColumn::RowId);
        ProjectionNode {
            ordinal: file_column.map(|file_column| file_column.ordinal),
            transformer: Transformer::Metadata(column),
        }
    }

    fn resolve_absent(&mut self, field: &Field) -> Result<Transformer> {
        if field.walk().any(|descendant| descendant.id == self.column.target) {
            self.inputs.source = ValueSource::Absent;
        }
        Ok(match type_to_arrow(&field.ty) {
            _ if self.constant_ids.contains(&field.id) => Transformer::Partition(field.id, field.ty.clone()),
            DataType::Struct(fields)
                if field.walk().any(|descendant| self.constant_ids.contains(&descendant.id)) =>
            {
                Transformer::Struct(fields, self.resolve_children(field, &HashMap::default())?)
            }
            data_type if field.required && field.initial_default.is_none() => {
                Transformer::Missing(self.format_name(field), data_type)
            }
            _ => Transformer::Constant(field.initial_default.clone(), field.ty.clone(), Mutex::default()),
        })
    }

    fn resolve_children(
        &mut self,
        parent: &Field,
        file_columns: &HashMap<FieldId, &FileColumn>,
    ) -> Result<Vec<ProjectionNode>> {
        parent.ty.children().iter().map(|child| self.resolve_field(child, file_columns)).collect()
    }

    /// Resolves a field that the file has. List elements and map keys and values are matched by position, because
    /// legacy layouts give them no IDs.
    fn resolve_present(&mut self, field: &Field, file_column: &FileColumn) -> Result<ProjectionNode> {
        let input_counts = (self.inputs.leaves.len(), self.inputs.variants.len());
        let is_target = field.id == self.column.target;
        let access = self.column.variant.clone().filter(|_| is_target);
        let transformer = match (
            type_to_arrow(&field.ty),
            file_column.field.data_type(),
            field.ty.children(),
            &*file_column.children,
        ) {
            (_, DataType::Struct(_), ..) if access.is_some() || field.ty == Type::Variant => {
                let group = self
                    .file_schema
                    .find_group(file_column)
                    .ok_or_else(|| self.incompatible_error(field, file_column))?;
                let variant = VariantColumn::new(group, file_column.leaves.start)?;
                if is_target {
                    self.inputs.source = ValueSource::Variant(variant.clone());
                }
                self.inputs.variants.push((variant, access.clone()));
                Transformer::Variant(access)
            }
            (DataType::Struct(fields), DataType::Struct(_), ..) => Transformer::Struct(
                fields,
                self.resolve_children(field, &index_by_id(&file_column.children)?)?,
            ),
            (DataType::List(item), DataType::List(_), [element], [file_column]) => {
                Transformer::List(item, Box::new(self.resolve_present(element, file_column)?))
            }
            (DataType::Map(entries, _), DataType::Map(..), [key, value], [file_key, file_value]) => {
                let pair = Box::new([
                    self.resolve_present(key, file_key)?,
                    self.resolve_present(value, file_value)?,
                ]);
                let decoded = &self.inputs.leaves[input_counts.0..];
                let has_complete_keys = file_key.leaves.clone().all(|leaf| decoded.contains(&leaf));
                Transformer::Map { entries, pair, has_complete_keys }
            }
            // Type compatibility is checked on the values: an `unknown` column stored as nulls can have any type.
            (.., []) => {
                if is_target && access.is_none() {
                    self.inputs.source = ValueSource::Leaf(file_column.leaves.start);
                }
                Transformer::Leaf { name: self.format_name(field), ty: field.ty.clone() }
            }
            _ => return Err(self.incompatible_error(field, file_column)),
        };
        // If all projected fields of a struct are absent, one leaf is still needed for the struct's validity.
        if input_counts == (self.inputs.leaves.len(), self.inputs.variants.len()) {
            file_column.push_structure_leaves(&mut self.inputs.leaves);
        }
        Ok(ProjectionNode { ordinal: Some(file_column.ordinal), transformer })
    }

    fn format_name(&self, field: &Field) -> String {
        let root = &self.column.root;
        if root.id == field.id { field.name.clone() } else { format!("{} (in {})", field.name, root.name) }
    }

    fn incompatible_error(&self, field: &Field, file_column: &FileColumn) -> Error {
        Error::IncompatibleColumn {
            column: self.format_name(field),
            file_type: file_column.field.data_type().to_string(),
            table_type: Box::new(field.ty.clone()),
        }
    }
}

/// Indexes `siblings` by field ID. It is an error if none is mapped, because they would all silently read as null.
fn index_by_id(siblings: &[FileColumn]) -> Result<HashMap<FieldId, &FileColumn>> {
    if !siblings.is_empty() && !siblings.iter().any(|column| column.is_mapped) {
        let names: Vec<_> = siblings.iter().take(5).map(|column| column.field.name().as_str()).collect();
        return Err(Error::Unmapped(names.join(", ")));
    }
    Ok(siblings.iter().rev().filter_map(|column| Some((column.id?, column))).collect())
}
