//! Matches a file's columns to the table's fields by field ID, once per distinct file schema.
//!
//! Output columns, filters, statistics and equality deletes all use the same [`ResolvedColumn`]s.

mod batch_transformer;
mod cast;
mod file_schema;
mod node;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow::datatypes::{DataType, Fields};
use firn_spec::{FieldId, Type, VariantAccess};
use foldhash::HashMap;
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::schema::types::SchemaDescriptor;

pub(crate) use self::batch_transformer::DecodedRows;
pub(crate) use self::cast::Conversion;
pub(crate) use self::file_schema::{FileColumn, FileSchema};
use self::node::{ProjectionNode, Resolver};
use crate::metrics::lock;
use crate::variant::VariantColumn;
use crate::{Result, ScanRecipe};

/// The projection of a scan's columns from one file schema.
pub(crate) struct FileProjection {
    pub(crate) file_schema: FileSchema,
    /// One entry per column of the recipe.
    pub(crate) columns: Vec<ResolvedColumn>,
    /// The decoded Arrow type of each leaf.
    pub(crate) leaf_types: Vec<DataType>,
    layouts: Mutex<HashMap<Vec<usize>, Arc<LeafLayout>>>,
    levels: Mutex<HashMap<Vec<usize>, Arc<FieldLevels>>>,
}

/// A scan column, resolved against one file schema.
pub(crate) struct ResolvedColumn {
    node: ProjectionNode,
    pub(crate) inputs: ColumnInputs,
}

/// The inputs from which a scan column is built.
#[derive(Default)]
pub(crate) struct ColumnInputs {
    leaves: Vec<usize>,
    /// Variant columns, whose required leaves depend on the statistics of each row group.
    variants: Vec<(VariantColumn, Option<VariantAccess>)>,
    pub(crate) positions: bool,
    pub(crate) source: ValueSource,
}

/// The source of a column's target field, which determines its statistics.
#[derive(Default)]
pub(crate) enum ValueSource {
    /// The leaf with this index.
    Leaf(usize),
    /// A variant column.
    Variant(VariantColumn),
    /// The file lacks the field: its value is a partition value, a default or null.
    Absent,
    /// A nested or metadata column.
    #[default]
    Computed,
}

/// The structure of the decoded arrays for one set of leaves.
pub(crate) struct LeafLayout {
    pub(crate) leaves: Vec<usize>,
    /// For each projected top-level column, its index in the file and the range of its entries in `leaves`.
    pub(crate) columns: Vec<(usize, Range<usize>)>,
    /// The index of each column among its decoded siblings, indexed by [`FileColumn::ordinal`].
    decoded_indices: Vec<usize>,
}

impl FileProjection {
    /// `constant_ids` are the source IDs of the file's identity partition fields.
    pub(crate) fn new(
        descriptor: Arc<SchemaDescriptor>,
        recipe: &ScanRecipe,
        constant_ids: &[FieldId],
    ) -> Result<Self> {
        let fields = recipe.columns.iter().flat_map(|column| column.root.walk());
        let nanosecond_fields =
            fields.filter(|field| matches!(field.ty, Type::TimestampNs | Type::TimestamptzNs));
        let nanosecond_ids = nanosecond_fields.map(|field| field.id).collect();
        let file_schema = FileSchema::new(descriptor, recipe.name_mapping.as_deref(), &nanosecond_ids)?;
        let columns = Resolver::resolve_all(&file_schema, &recipe.columns, constant_ids)?;
        let mut leaf_types = Vec::new();
        push_leaf_types(&file_schema.columns, &mut leaf_types);
        Ok(Self { file_schema, columns, leaf_types, layouts: Mutex::default(), levels: Mutex::default() })
    }

    /// Returns the sorted leaves that `columns` need. Variant leaves for which `is_all_null` holds may be omitted.
    pub(crate) fn find_leaves(
        &self,
        columns: impl Iterator<Item = usize>,
        is_all_null: &dyn Fn(usize) -> bool,
    ) -> Vec<usize> {
        let mut leaves = Vec::new();
        for inputs in columns.map(|column| &self.columns[column].inputs) {
            leaves.extend(&inputs.leaves);
            for (variant, access) in &inputs.variants {
                leaves.extend(variant.leaves(access.as_ref(), is_all_null));
            }
        }
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }

    /// The leaves whose statistics must be parsed: those of filter columns and of variants.
    pub(crate) fn find_statistics_leaves(&self, recipe: &ScanRecipe) -> Vec<usize> {
        let mut leaves = self.find_leaves(recipe.operands.iter().map(|(_, column)| *column), &|_| false);
        for (variant, _) in self.columns.iter().flat_map(|column| &column.inputs.variants) {
            leaves.extend(variant.leaves(None, &|_| false));
        }
        leaves
    }

    pub(crate) fn get_layout(&self, leaves: Vec<usize>) -> Arc<LeafLayout> {
        let create_layout = |leaves: &Vec<usize>| {
            let mut decoded_indices = vec![0; self.file_schema.column_count];
            assign_decoded_indices(&self.file_schema.columns, leaves, &mut decoded_indices);
            let columns =
                self.file_schema.columns.iter().map(|column| column.find_leaf_range(leaves)).enumerate();
            let columns = columns.filter(|(_, range)| !range.is_empty()).collect();
            Arc::new(LeafLayout { leaves: leaves.clone(), columns, decoded_indices })
        };
        lock(&self.layouts).entry(leaves).or_insert_with_key(create_layout).clone()
    }

    /// Returns the `FieldLevels` with which the parquet crate decodes `leaves`.
    pub(crate) fn get_field_levels(&self, leaves: Vec<usize>) -> Result<Arc<FieldLevels>> {
        if let Some(levels) = lock(&self.levels).get(&leaves) {
            return Ok(levels.clone());
        }
        let FileSchema { descriptor, columns, .. } = &self.file_schema;
        let fields: Fields = columns.iter().map(|column| column.field.clone()).collect();
        let mask = ProjectionMask::leaves(descriptor, leaves.iter().copied());
        let levels = Arc::new(parquet_to_arrow_field_levels(descriptor, mask, Some(&fields))?);
        lock(&self.levels).insert(leaves, levels.clone());
        Ok(levels)
    }
}

impl ColumnInputs {
    /// Whether every row of a file has the same value.
    pub(crate) fn is_constant(&self) -> bool {
        self.leaves.is_empty() && self.variants.is_empty() && !self.positions
    }
}

fn push_leaf_types(columns: &[FileColumn], types: &mut Vec<DataType>) {
    for column in columns {
        if column.children.is_empty() {
            types.push(column.field.data_type().clone());
        } else {
            push_leaf_types(&column.children, types);
        }
    }
}

fn assign_decoded_indices(siblings: &[FileColumn], leaves: &[usize], decoded_indices: &mut [usize]) {
    for (index, column) in
        siblings.iter().filter(|column| !column.find_leaf_range(leaves).is_empty()).enumerate()
    {
        decoded_indices[column.ordinal] = index;
        assign_decoded_indices(&column.children, leaves, decoded_indices);
    }
}
