//! The scan builder.

use firn_io::StoredTable;
use firn_spec::{At, Filter, MetadataColumn, Names, Predicate, Schema, TableProperties, Term};

use crate::plan::Planner;
use crate::read_options::ScanColumn;
use crate::{Result, ScanPlan, ScanRecipe, geo};

/// Builds a scan of one table. By default it returns all columns and rows of the current snapshot, in a deterministic
/// order.
#[derive(Debug, Clone)]
#[must_use]
#[doc(alias = "TableScan")]
pub struct Scan {
    table: StoredTable,
    at: At,
    projection: Projection,
    filters: Vec<Filter>,
    predicates: Vec<Predicate>,
    limit: Option<usize>,
    unordered: bool,
    all_metrics: bool,
}

#[derive(Debug, Clone)]
enum Projection {
    All,
    Terms(Vec<Term>),
    Fields(Schema),
}

impl Scan {
    /// A scan of this table.
    pub fn new(table: &StoredTable) -> Self {
        Self {
            table: table.clone(),
            at: At::Current,
            projection: Projection::All,
            filters: Vec::new(),
            predicates: Vec::new(),
            limit: None,
            unordered: false,
            all_metrics: false,
        }
    }

    /// Selects a snapshot by ID, branch, tag or time. Names resolve in the current schema for a branch, and otherwise
    /// in the snapshot's schema.
    pub fn at(self, at: At) -> Self {
        Self { at, ..self }
    }

    /// Returns one column per term: a field at any depth, a path into a variant, or a metadata column. A field inside a
    /// list or map is returned as a list or map of that field. With no terms, batches have only a row count.
    pub fn select(self, terms: Vec<Term>) -> Self {
        Self { projection: Projection::Terms(terms), ..self }
    }

    /// Returns exactly the fields of `schema`, matched by ID. They may include dropped fields and metadata columns.
    pub fn project(self, schema: Schema) -> Self {
        Self { projection: Projection::Fields(schema), ..self }
    }

    /// Returns only the rows that match `filter`. Multiple filters are combined with AND.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filters.push(filter);
        self
    }

    /// Like [`Scan::filter`], for a filter that is already bound.
    pub fn predicate(mut self, predicate: Predicate) -> Self {
        self.predicates.push(predicate);
        self
    }

    /// Returns at most `max_rows` rows.
    pub fn limit(self, max_rows: usize) -> Self {
        Self { limit: Some(max_rows), ..self }
    }

    /// Lets [`ScanPlan::stream`] return rows in any order, which is faster and uses less memory.
    pub fn unordered(self) -> Self {
        Self { unordered: true, ..self }
    }

    /// Keeps the metrics of all columns in each [`crate::ScanTask::file`]. By default only those of the filter columns
    /// are decoded.
    pub fn with_all_metrics(self) -> Self {
        Self { all_metrics: true, ..self }
    }

    /// Reads the manifests, and creates a task for each data file that may contain matching rows.
    ///
    /// # Errors
    /// If a column name, a literal or the snapshot is invalid, or a manifest cannot be read.
    pub async fn plan(self) -> Result<ScanPlan> {
        let version = self.table.metadata.version_at(&self.at)?;
        let (recipe, predicate, warnings) = self.bind(&version.schema)?;
        Planner::new(self.table, version, predicate, self.all_metrics).plan(recipe, warnings).await
    }

    fn bind(&self, schema: &Schema) -> Result<(ScanRecipe, Predicate, Vec<firn_spec::Warning>)> {
        let metadata = &self.table.metadata;
        let names = Names::for_table(metadata, schema).with_metadata_columns();
        let mut recipe = match &self.projection {
            Projection::All => ScanRecipe::from_fields(schema.fields()),
            Projection::Fields(fields) => ScanRecipe::from_fields(fields.fields()),
            Projection::Terms(terms) => bind_terms(terms, &names)?,
        };
        recipe.name_mapping = metadata.properties().get(TableProperties::NAME_MAPPING).cloned();
        recipe.limit = self.limit;
        recipe.unordered = self.unordered;

        let bound = self.filters.iter().map(|filter| filter.bind(&names)).collect::<Result<Vec<_>, _>>()?;
        let predicate =
            geo::add_search_boxes(&Predicate::and(bound.into_iter().chain(self.predicates.clone())))?;
        for operand in predicate.leaves().iter().map(|leaf| &leaf.operand) {
            if let Some(column) = MetadataColumn::with_id(operand.field_id) {
                column.check_version(metadata.format_version())?;
            }
            if recipe.find_operand_column(operand).is_err() {
                let id = operand.field_id;
                // A bound predicate may reference a dropped field.
                let field_schema = match schema.field(id) {
                    Some(_) => schema,
                    None => metadata.latest_schema_with(id).map_or(schema, AsRef::as_ref),
                };
                let column =
                    ScanColumn::new(field_schema, id, operand.variant.clone())?.with_type(&operand.ty);
                let index = recipe.push_filter_column(column);
                recipe.operands.push((operand.clone(), index));
            }
        }
        Ok((recipe, predicate, names.take_warnings()))
    }
}

fn bind_terms(terms: &[Term], names: &Names<'_>) -> Result<ScanRecipe> {
    let mut recipe = ScanRecipe::default();
    for term in terms {
        let field = names.resolve(&term.column)?;
        let path = names.schema().path_of(field.id);
        let mut name = path.map_or_else(|| field.name.clone(), |path| path.parts().join("."));
        if let Some(access) = &term.variant {
            term.bind(names)?;
            let path = access.path.to_string();
            name = format!("{name}:{}", path.trim_start_matches('$').trim_start_matches('.'));
        }
        recipe.columns.push(ScanColumn::new(names.schema(), field.id, term.variant.clone())?);
        recipe.output_names.push(name);
    }
    Ok(recipe)
}
