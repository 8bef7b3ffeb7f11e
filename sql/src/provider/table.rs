//! One version of a table as a DataFusion table provider.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use arrow::datatypes::{Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_datafusion_err;
use datafusion::datasource::TableType;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;
use firn_io::StoredTable;
use firn_reader::Scan;
use firn_spec::arrow::{field_to_arrow, value_field};
use firn_spec::sql::type_to_sql;
use firn_spec::{
    At, ColumnPath, Field, Filter, FormatVersion, MetadataColumn, Names, Predicate, Schema, Term, Type,
    VariantAccess, find_by_name,
};

use super::exec::{IcebergScan, ScanRequest};
use super::filters::NestedAccess;
use super::packed_columns;
use crate::Result;
use crate::error::external;

/// A read-only table at one point in its history, for a caller's own DataFusion context. To write, use an
/// [`IcebergCatalog`](crate::IcebergCatalog).
///
/// Filters, projections and limits are pushed into the scan. Field IDs are in the schema's metadata.
#[derive(Clone)]
pub struct IcebergTable {
    table: StoredTable,
    at: At,
    version: Arc<Schema>,
    /// The version's columns, then any metadata columns.
    fields: Arc<[Field]>,
    /// The columns that the planner has added, which follow `fields`.
    added: Vec<AddedColumn>,
    schema: SchemaRef,
}

/// A column that the planner adds to a table.
#[derive(Clone, PartialEq)]
enum AddedColumn {
    Term(Term),
    /// The indices of the fields in a [`packed_columns`] struct.
    Packed(Arc<[usize]>),
}

/// Returns the name of a metadata column, with `$` appended until it differs from every column of `schema`.
pub(crate) fn metadata_column_name(schema: &Schema, column: MetadataColumn) -> String {
    let mut name = column.field().name.clone();
    while find_by_name(schema.fields(), &name, |field| &field.name) != Ok(None) {
        name.push('$');
    }
    name
}

impl IcebergTable {
    /// Creates a provider for the version `at` of `table`.
    ///
    /// # Errors
    /// If it has no such snapshot, branch or tag.
    pub fn new(table: StoredTable, at: At) -> Result<Self> {
        let version = table.metadata.version_at(&at)?.schema;
        let schema = Arc::new(firn_spec::arrow::schema_to_arrow(&version));
        Ok(Self { table, at, fields: version.fields().into(), version, added: Vec::new(), schema })
    }

    pub(crate) fn with_metadata_columns(mut self, format_version: FormatVersion) -> Self {
        let field = |column: MetadataColumn| Field {
            name: metadata_column_name(&self.version, column),
            ..column.field().clone()
        };
        let available =
            MetadataColumn::ALL.into_iter().filter(|column| column.check_version(format_version).is_ok());
        self.fields = self.fields.iter().cloned().chain(available.map(field)).collect();
        Self {
            schema: Arc::new(ArrowSchema::new(self.fields.iter().map(field_to_arrow).collect::<Vec<_>>())),
            ..self
        }
    }

    /// Removes the field IDs from the top-level columns. DataFusion rejects some queries, such as recursive ones,
    /// that combine columns with different metadata.
    pub(crate) fn without_column_ids(self) -> Self {
        let to_arrow_field = |field: &Field| {
            value_field(&field.name, &field.ty).with_nullable(field_to_arrow(field).is_nullable())
        };
        Self {
            schema: Arc::new(ArrowSchema::new(self.fields.iter().map(to_arrow_field).collect::<Vec<_>>())),
            ..self
        }
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(super) fn is_same_table(&self, table: &StoredTable) -> bool {
        self.table.metadata.location() == table.metadata.location()
    }

    /// Returns the term that `access` reads, and its type, if a scan can produce it.
    pub(super) fn resolve_term(&self, access: &NestedAccess) -> Option<(Term, Type)> {
        let index = self.schema.index_of(&access.column.name).ok()?;
        let Term { column, variant } = self.term_at(index)?;
        let start = NestedAccess { column: access.column.clone(), fields: column.parts().to_vec(), variant };
        let NestedAccess { fields: path, variant, .. } =
            start.then(&access.fields, access.variant.clone())?;
        let mut siblings = self.version.fields();
        let mut found = None;
        for name in &path {
            let field = siblings.iter().find(|field| field.name == *name)?;
            siblings = if let Type::Struct(children) = &field.ty { children } else { &[] };
            found = Some(&field.ty);
        }
        let ty = match (&variant, found?) {
            (None, ty) => ty,
            (Some(variant), Type::Variant) => &variant.ty,
            _ => return None,
        };
        Some((Term { column: ColumnPath::new(path), variant: variant.clone() }, ty.clone()))
    }

    fn term_at(&self, index: usize) -> Option<Term> {
        match self.fields.get(index) {
            Some(field) => Some(field.name.as_str().into()),
            None => match self.added.get(index - self.fields.len())? {
                AddedColumn::Term(term) => Some(term.clone()),
                AddedColumn::Packed(_) => None,
            },
        }
    }

    /// Adds a column, and returns its name, which is the name of `field` made unique.
    fn add_column(&mut self, column: AddedColumn, field: ArrowField) -> String {
        let mut name = field.name().clone();
        while self.schema.column_with_name(&name).is_some() {
            name.push('$');
        }
        let fields = self.schema.fields().iter().cloned().chain([Arc::new(field.with_name(&name))]);
        self.schema = Arc::new(ArrowSchema::new(fields.collect::<Vec<_>>()));
        self.added.push(column);
        name
    }

    /// Adds a packed column of `members`, each a field index and an output name, and returns its name.
    pub(crate) fn add_packed_column(
        &mut self,
        name: String,
        members: impl Iterator<Item = (usize, String)>,
    ) -> String {
        let member =
            |(index, name): (usize, String)| (index, self.schema.field(index).clone().with_name(name));
        let (indices, members): (Vec<_>, Vec<_>) = members.map(member).unzip();
        self.add_column(
            AddedColumn::Packed(indices.into()),
            packed_columns::create_packed_field(name, members.into()),
        )
    }

    /// Returns `columns` with each packed column replaced by the indices of its members.
    fn unpack_indices(&self, columns: &[usize]) -> Vec<usize> {
        let indices =
            |index: &usize| match index.checked_sub(self.fields.len()).and_then(|at| self.added.get(at)) {
                Some(AddedColumn::Packed(indices)) => indices.to_vec(),
                _ => vec![*index],
            };
        columns.iter().flat_map(indices).collect()
    }

    /// Returns this table with a column for `access`, and the index of that column.
    pub(super) fn with_term(&self, access: &NestedAccess) -> Option<(Self, usize)> {
        // Terms are resolved by name, which cannot refer to a metadata column that a table column shadows.
        if self
            .fields
            .iter()
            .any(|field| MetadataColumn::with_id(field.id).is_some() && field.name.ends_with('$'))
        {
            return None;
        }
        let (term, ty) = self.resolve_term(access)?;
        if let Some(existing_index) =
            self.added.iter().position(|other| matches!(other, AddedColumn::Term(other) if *other == term))
        {
            return Some((self.clone(), self.fields.len() + existing_index));
        }
        let mut name = term.column.to_string();
        let mut field = field_to_arrow(self.version.resolve(&term.column).ok()?).with_nullable(true);
        if let Some(variant) = &term.variant {
            let cast = if variant.lenient { "try " } else { "" };
            name = format!("{name}:{}::{cast}{}", variant.path, type_to_sql(&ty));
            field = value_field("", &ty);
        }
        let mut table = self.clone();
        table.add_column(AddedColumn::Term(term), field.with_name(name));
        Some((table, self.schema.fields().len()))
    }

    /// Returns a scan that only lists the files matching `conditions`, with the bounds of the `bounded` columns.
    pub(crate) fn create_file_scan(&self, conditions: &[Expr], bounded: &[&Field]) -> EngineResult<Scan> {
        let scan =
            Scan::new(&self.table).at(self.at.clone()).select(vec![]).predicate(self.predicate(conditions)?);
        // A scan retains the metrics of the columns that its filters reference.
        let is_stored = |field: &&&Field| field.ty.is_ordered() && self.version.field(field.id).is_some();
        let filters =
            bounded.iter().filter(is_stored).map(|field| !Filter::IsNull(field.name.as_str().into()));
        Ok(filters.fold(scan, Scan::filter))
    }

    pub(crate) fn total_records(&self) -> Option<f64> {
        self.table.metadata.version_at(&self.at).ok()?.snapshot?.summary.get("total-records")?.parse().ok()
    }

    pub(super) fn bind(&self, condition: &Expr) -> Option<Predicate> {
        self.convert_filter(condition)?.bind(&Names::new(&self.version)).ok()
    }

    pub(super) fn predicate(&self, conditions: &[Expr]) -> EngineResult<Predicate> {
        let bind = |condition| {
            self.bind(condition).ok_or_else(|| internal_datafusion_err!("a scan cannot evaluate {condition}"))
        };
        Ok(Predicate::and(conditions.iter().map(bind).collect::<EngineResult<Vec<_>>>()?))
    }
}

fn has_fallible_cast(predicate: &Predicate) -> bool {
    predicate.leaves().iter().any(|leaf| leaf.operand.variant.as_ref().is_some_and(VariantAccess::can_fail))
}

#[async_trait]
impl TableProvider for IcebergTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        conditions: &[&Expr],
    ) -> EngineResult<Vec<TableProviderFilterPushDown>> {
        let mut support = Vec::with_capacity(conditions.len());
        let mut follows_unsupported = false;
        for condition in conditions {
            // A fallible cast must not be evaluated on rows that an earlier condition, evaluated above the scan,
            // excludes.
            let is_exact = self
                .bind(condition)
                .is_some_and(|predicate| !(follows_unsupported && has_fallible_cast(&predicate)));
            follows_unsupported |= !is_exact;
            support.push(if is_exact {
                TableProviderFilterPushDown::Exact
            } else {
                TableProviderFilterPushDown::Unsupported
            });
        }
        Ok(support)
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        conditions: &[Expr],
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let projection =
            projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[usize]>::to_vec);
        let mut scan = Scan::new(&self.table).at(self.at.clone()).predicate(self.predicate(conditions)?);
        let columns = self.unpack_indices(&projection);
        scan = match columns.iter().map(|index| self.fields.get(*index).cloned()).collect() {
            Some(fields) => scan.project(Schema::new(fields)),
            None => scan.select(columns.iter().filter_map(|index| self.term_at(*index)).collect()),
        };
        if let Some(limit) = limit {
            scan = scan.limit(limit);
        }
        let plan = scan.clone().plan().await.map_err(external)?;
        let source = ScanRequest { table: self.clone(), scan, plan, conditions: conditions.to_vec(), limit };
        Ok(Arc::new(IcebergScan::new(source, Arc::new(self.schema.project(&projection)?))))
    }
}

impl Debug for IcebergTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("IcebergTable")
            .field("location", &self.table.metadata.location())
            .field("at", &self.at)
            .finish()
    }
}
