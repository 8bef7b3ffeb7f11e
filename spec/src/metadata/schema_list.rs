//! The schemas of a table. Columns that several schemas have in common are parsed and stored once.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::json_scanner::JsonScanner;
use crate::{Field, Schema};

#[derive(Debug, Clone, Default)]
pub(super) struct SchemaList {
    schemas: Vec<Arc<Schema>>,
    /// The original JSON of the leading schemas, which were read from a file.
    json_texts: Vec<Bytes>,
    /// The distinct top-level columns of those schemas.
    columns: Arc<[Arc<Field>]>,
}

impl From<Vec<Arc<Schema>>> for SchemaList {
    fn from(schemas: Vec<Arc<Schema>>) -> Self {
        Self { schemas, ..Self::default() }
    }
}

impl SchemaList {
    /// Consumes an array of schemas from `scanner`, which scans `file`.
    pub(super) fn read(scanner: &mut JsonScanner<'_>, file: &Bytes) -> Option<Self> {
        let mut list = Self::default();
        let mut cache = ColumnCache::default();
        scanner.read_array(|scanner| {
            let mut columns = Vec::new();
            let (schema, text) = scanner.read_object::<Schema>(|key, scanner| {
                if key == "fields" {
                    columns = cache.read(scanner)?;
                }
                Some(key == "fields")
            })?;
            list.schemas.push(Arc::new(schema.with_shared_columns(columns)));
            list.json_texts.push(file.slice_ref(text.as_bytes()));
            Some(())
        })?;
        Some(Self { columns: cache.columns.into_iter().map(|column| column.field).collect(), ..list })
    }

    pub(super) fn all(&self) -> &[Arc<Schema>] {
        &self.schemas
    }

    pub(super) fn push(&mut self, schema: Schema) {
        self.schemas.push(Arc::new(schema));
    }

    /// Every definition of every field, unordered and possibly repeated.
    pub(super) fn definitions(&self) -> impl Iterator<Item = &Field> {
        let added = self.schemas[self.json_texts.len()..].iter().flat_map(|schema| schema.columns());
        crate::types::walk(self.columns.iter().map(Arc::as_ref).chain(added))
    }

    /// The JSON of each schema.
    pub(super) fn json_texts(&self) -> serde_json::Result<Vec<Bytes>> {
        let added =
            self.schemas[self.json_texts.len()..].iter().map(|schema| Ok(serde_json::to_vec(schema)?.into()));
        self.json_texts.iter().cloned().map(Ok).chain(added).collect()
    }
}

/// Parsed columns, interned by their JSON text.
#[derive(Default)]
struct ColumnCache<'a> {
    columns: Vec<CachedColumn<'a>>,
    by_text: HashMap<&'a str, usize>,
    /// The index of the first column of the previous schema.
    first: Option<usize>,
    column_count: usize,
}

struct CachedColumn<'a> {
    text: &'a str,
    field: Arc<Field>,
    /// The index of this column's most recent successor, which predicts the next column without parsing.
    next: Option<usize>,
}

impl<'a> ColumnCache<'a> {
    fn read(&mut self, scanner: &mut JsonScanner<'a>) -> Option<Vec<Arc<Field>>> {
        let mut fields = Vec::with_capacity(self.column_count + 1);
        let mut previous: Option<usize> = None;
        scanner.read_array(|scanner| {
            let predicted = previous.map_or(self.first, |previous| self.columns[previous].next);
            let index = match predicted {
                Some(predicted) if scanner.skip(self.columns[predicted].text) => predicted,
                _ => self.parse(scanner)?,
            };
            match previous.replace(index) {
                Some(previous) => self.columns[previous].next = Some(index),
                None => self.first = Some(index),
            }
            fields.push(self.columns[index].field.clone());
            Some(())
        })?;
        self.column_count = fields.len();
        Some(fields)
    }

    fn parse(&mut self, scanner: &mut JsonScanner<'a>) -> Option<usize> {
        let (field, text) = scanner.read_value()?;
        Some(*self.by_text.entry(text).or_insert_with(|| {
            self.columns.push(CachedColumn { text, field: Arc::new(field), next: None });
            self.columns.len() - 1
        }))
    }
}
