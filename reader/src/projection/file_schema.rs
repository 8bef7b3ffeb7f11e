//! The schema of a Parquet file, with field IDs assigned.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, FieldRef, Fields, TimeUnit};
use firn_spec::{FieldId, MappedField, NameMapping, TableProperties};
use foldhash::{HashMap, HashSet};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as PhysicalType;
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use crate::{Error, Result};

/// A column of a file, at any depth. Legacy list and map layouts are normalized to the standard structure.
#[derive(Debug)]
pub(crate) struct FileColumn {
    pub(crate) id: Option<FieldId>,
    /// Whether the column has an embedded ID or a name mapping entry, which may have no ID.
    pub(super) is_mapped: bool,
    /// The Arrow field to decode it as.
    pub(crate) field: FieldRef,
    /// The column's pre-order index among all columns of the file.
    pub(super) ordinal: usize,
    pub(super) leaves: Range<usize>,
    /// A struct's fields, a list's element, or a map's key and value.
    pub(crate) children: Vec<FileColumn>,
}

/// The columns of one file schema.
#[derive(Debug)]
pub(crate) struct FileSchema {
    pub(crate) descriptor: Arc<SchemaDescriptor>,
    pub(crate) columns: Vec<FileColumn>,
    pub(super) has_embedded_ids: bool,
    /// The number of columns at all depths.
    pub(super) column_count: usize,
}

impl FileSchema {
    /// Takes field IDs from the file, else from the name `mapping`, else from top-level positions. INT96 columns are
    /// decoded as microseconds, which cover any year, unless their IDs are in `nanosecond_ids`.
    pub(crate) fn new(
        descriptor: Arc<SchemaDescriptor>,
        mapping: Option<&str>,
        nanosecond_ids: &HashSet<FieldId>,
    ) -> Result<Self> {
        // Ignore the embedded Arrow schema, which would override IDs and types.
        let fields = parquet_to_arrow_schema(&descriptor, None)?.fields;
        let has_embedded_ids = descriptor.root_schema().get_fields().iter().any(has_ids);
        let mapping = match mapping {
            _ if has_embedded_ids => NameMapping::default(),
            Some(json) => {
                let properties = [(TableProperties::NAME_MAPPING.into(), json.into())].into();
                NameMapping::from_properties(&properties)?.unwrap_or_default()
            }
            None => create_positional_mapping(&fields),
        };
        let mut builder =
            FileSchemaBuilder { descriptor: &descriptor, nanosecond_ids, next_leaf: 0, next_ordinal: 0 };
        let mapping = index_by_name(Some(&mapping));
        let mapped = |field: &FieldRef| mapping.get(field.name().as_str()).copied();
        let columns: Vec<_> = fields.iter().map(|field| builder.build_column(field, mapped(field))).collect();
        if builder.next_leaf != descriptor.num_columns() {
            return Err(Error::Corrupt(format!(
                "the fields of the schema have {} leaf columns, expected {}",
                builder.next_leaf,
                descriptor.num_columns()
            )));
        }
        let column_count = builder.next_ordinal;
        Ok(Self { descriptor, columns, has_embedded_ids, column_count })
    }

    /// Returns the Parquet group of a struct column.
    pub(super) fn find_group(&self, column: &FileColumn) -> Option<&TypePtr> {
        fn get_first_leaf_depth(column: &FileColumn) -> usize {
            match column.field.data_type() {
                DataType::Struct(_) => 1 + column.children.first().map_or(0, get_first_leaf_depth),
                // Variants always use the three-level list layout.
                DataType::List(_) | DataType::Map(..) => {
                    2 + column.children.first().map_or(0, get_first_leaf_depth)
                }
                _ => 0,
            }
        }
        // The group is on the path to the column's first leaf.
        let leaf = column.leaves.start;
        let path = self.descriptor.columns().get(leaf)?.path().parts();
        let top_level =
            self.descriptor.root_schema().get_fields().get(self.descriptor.get_column_root_idx(leaf))?;
        let relative_path = path.get(1..path.len().checked_sub(get_first_leaf_depth(column))?)?;
        relative_path.iter().try_fold(top_level, |group, name| {
            let children = if group.is_group() { group.get_fields() } else { &[] };
            children.iter().find(|child| child.name() == name)
        })
    }
}

fn has_ids(column: &TypePtr) -> bool {
    column.get_basic_info().has_id() || (column.is_group() && column.get_fields().iter().any(has_ids))
}

/// Assigns IDs by position. The spec does not define this; Java does it for tables that predate name mappings.
fn create_positional_mapping(fields: &Fields) -> NameMapping {
    let mapped = |(field, id): (&FieldRef, FieldId)| MappedField {
        field_id: Some(id),
        names: vec![field.name().clone()],
        fields: NameMapping::default(),
    };
    NameMapping(fields.iter().zip(1..).map(mapped).collect())
}

/// Indexes `mapping` with the same results as [`NameMapping::find`], which is too slow for thousands of columns.
fn index_by_name(mapping: Option<&NameMapping>) -> HashMap<&str, &MappedField> {
    let reversed = mapping.iter().flat_map(|mapping| mapping.0.iter().rev());
    reversed.flat_map(|field| field.names.iter().map(move |name| (name.as_str(), field))).collect()
}

struct FileSchemaBuilder<'a> {
    descriptor: &'a SchemaDescriptor,
    nanosecond_ids: &'a HashSet<FieldId>,
    next_leaf: usize,
    next_ordinal: usize,
}

impl FileSchemaBuilder<'_> {
    fn build_column(&mut self, field: &FieldRef, mapped: Option<&MappedField>) -> FileColumn {
        let id = firn_spec::arrow::field_id(field).or(mapped.and_then(|mapped| mapped.field_id));
        let first_leaf = self.next_leaf;
        let ordinal = self.next_ordinal;
        self.next_ordinal += 1;
        let mapping = index_by_name(mapped.map(|mapped| &mapped.fields));
        let mut child = |field: &FieldRef, role: &str| {
            self.build_column(field, mapping.get(role).or(mapping.get(field.name().as_str())).copied())
        };
        let children: Vec<_> = match field.data_type() {
            DataType::Struct(fields) => fields.iter().map(|field| child(field, field.name())).collect(),
            DataType::List(element) => vec![child(element, "element")],
            DataType::Map(entries, _) => match entries.data_type() {
                DataType::Struct(pair) => {
                    pair.iter().zip(["key", "value"]).map(|(field, role)| child(field, role)).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        };
        let fields = || DataType::Struct(children.iter().map(|child| child.field.clone()).collect());
        let data_type = match field.data_type() {
            DataType::Struct(_) => fields(),
            DataType::List(_) => DataType::List(children[0].field.clone()),
            DataType::Map(entries, _) => {
                DataType::Map(ArrowField::new(entries.name(), fields(), false).into(), false)
            }
            leaf => self.build_leaf_type(leaf, id),
        };
        FileColumn {
            id,
            is_mapped: id.is_some() || mapped.is_some(),
            field: ArrowField::new(field.name(), data_type, field.is_nullable()).into(),
            ordinal,
            leaves: first_leaf..self.next_leaf,
            children,
        }
    }

    fn build_leaf_type(&mut self, data_type: &DataType, id: Option<FieldId>) -> DataType {
        let physical = self.descriptor.columns().get(self.next_leaf).map(|leaf| leaf.physical_type());
        self.next_leaf += 1;
        match data_type {
            DataType::Utf8 => DataType::Utf8View,
            DataType::Binary => DataType::BinaryView,
            _ if physical == Some(PhysicalType::INT96)
                && !id.is_some_and(|id| self.nanosecond_ids.contains(&id)) =>
            {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            other => other.clone(),
        }
    }
}

impl FileColumn {
    /// Returns the range of the sorted `leaves` that belong to this column.
    pub(crate) fn find_leaf_range(&self, leaves: &[usize]) -> Range<usize> {
        let find_index = |bound: usize| leaves.partition_point(|leaf| *leaf < bound);
        find_index(self.leaves.start)..find_index(self.leaves.end)
    }

    /// Appends the minimal leaves that determine this column's validity and list offsets.
    pub(super) fn push_structure_leaves(&self, leaves: &mut Vec<usize>) {
        match (self.field.data_type(), self.children.first()) {
            (DataType::Map(..), _) => {
                self.children.iter().for_each(|child| child.push_structure_leaves(leaves))
            }
            (_, Some(child)) => child.push_structure_leaves(leaves),
            (_, None) => leaves.push(self.leaves.start),
        }
    }
}
