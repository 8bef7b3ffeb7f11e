//! Resolution of user-supplied column names to fields.

use std::fmt::{self, Display, Formatter};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use crate::{
    Alias, ColumnPath, Error, Field, FieldId, MetadataColumn, Result, Schema, TableMetadata, Type, Value,
    Warning, WarningKind, closest_name, find_by_name, fold_name,
};

/// A hint for a name that matches no column.
#[derive(Debug, Clone, PartialEq)]
pub enum NameHint {
    /// The field was renamed to this path.
    RenamedTo(ColumnPath),
    /// The field that had the name was dropped.
    Dropped,
    /// The table has the column now, but the schema being read does not.
    NotInThisVersion,
    /// This column has a similar name.
    DidYouMean(ColumnPath),
    /// No name is similar; these are the names of the parent's children.
    Candidates(Vec<String>),
}

impl Display for NameHint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const MAX_LISTED_NAMES: usize = 12;
        match self {
            Self::RenamedTo(path) => write!(f, ": it was renamed to {path}"),
            Self::Dropped => f.write_str(
                ": it was dropped; read it from an older snapshot, or bring it back with ALTER TABLE ... RESTORE COLUMN",
            ),
            Self::NotInThisVersion => f.write_str(" in the version being read: it was added later"),
            Self::DidYouMean(path) => write!(f, "; did you mean {path}?"),
            Self::Candidates(names) if names.is_empty() => f.write_str(": its parent has no fields"),
            Self::Candidates(names) => {
                let quoted_names: Vec<_> =
                    names.iter().take(MAX_LISTED_NAMES).map(|name| crate::quote_name(name)).collect();
                let ellipsis = if names.len() > MAX_LISTED_NAMES { ", ..." } else { "" };
                write!(f, "; choose from {}{ellipsis}", quoted_names.join(", "))
            }
        }
    }
}

/// Resolves column names in one schema, with the table's aliases. Errors have hints from the table's schema history.
///
/// The lookup order is exact match, case-insensitive match, alias. An alias therefore never shadows a column.
#[derive(Debug)]
#[doc(alias = "NameResolver")]
pub struct Names<'a> {
    schema: &'a Schema,
    table: Option<&'a TableMetadata>,
    /// The unexpired aliases, by case-folded name.
    aliases: HashMap<String, Vec<Alias>>,
    metadata_columns: bool,
    warnings: Mutex<Vec<Warning>>,
}

/// A failed lookup: `parent` has no child named like the last of `parts`.
struct LookupFailure<'a, 'p> {
    parent: Option<&'a Field>,
    parts: &'p [String],
}

impl Schema {
    /// Finds a field by name: exactly, else ignoring case. [`Names`] adds aliases and former names.
    ///
    /// # Errors
    /// If no field matches, or several match case-insensitively and none exactly.
    pub fn resolve(&self, path: &ColumnPath) -> Result<&Field> {
        Names::new(self).resolve(path)
    }
}

impl<'a> Names<'a> {
    /// Creates a resolver for `schema`, without aliases or history.
    pub fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            table: None,
            aliases: HashMap::default(),
            metadata_columns: false,
            warnings: Mutex::default(),
        }
    }

    /// Creates a resolver with the unexpired aliases of `table`. `schema` is one of its schemas, or derived from one.
    pub fn for_table(table: &'a TableMetadata, schema: &'a Schema) -> Self {
        let now = crate::now_ms();
        let mut aliases = HashMap::<_, Vec<_>>::default();
        for alias in Alias::all(table.properties()).filter(|alias| alias.is_live(now)) {
            aliases.entry(fold_name(&alias.name).into_owned()).or_default().push(alias);
        }
        Self { table: Some(table), aliases, ..Self::new(schema) }
    }

    /// Ignores aliases, as DDL does.
    #[must_use]
    pub fn without_aliases(self) -> Self {
        Self { aliases: HashMap::default(), ..self }
    }

    /// Also resolves `_file`, `_pos` and the other [`MetadataColumn`]s, unless a column has that name.
    #[must_use]
    pub fn with_metadata_columns(self) -> Self {
        Self { metadata_columns: true, ..self }
    }

    /// The schema that names resolve in.
    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// Returns one warning for each alias used since the last call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Finds the field at `path`. Below a list or a map, `element` or `value` may be left out.
    ///
    /// # Errors
    /// If no field matches, or several match case-insensitively and none exactly.
    pub fn resolve(&self, path: &ColumnPath) -> Result<&'a Field> {
        self.search(path)?.map_err(|LookupFailure { parent, parts }| Error::UnknownColumn {
            path: ColumnPath::new(parts),
            hint: self.build_hint(parent, parts.last().map_or("", String::as_str)),
        })
    }

    /// Like [`Names::resolve`], but returns `None` without computing a hint if no field matches.
    ///
    /// # Errors
    /// If several fields match case-insensitively and none exactly.
    pub fn find(&self, path: &ColumnPath) -> Result<Option<&'a Field>> {
        Ok(self.search(path)?.ok())
    }

    /// If `path` is the former name of a renamed field, returns the field's current path.
    pub fn renamed_to(&self, path: &ColumnPath) -> Option<ColumnPath> {
        let LookupFailure { parent, parts } = self.search(path).ok()?.err()?;
        self.schema.path_of(self.find_by_former_name(parent, parts.last()?)?)
    }

    fn search<'p>(&self, path: &'p ColumnPath) -> Result<Result<&'a Field, LookupFailure<'a, 'p>>> {
        let mut found: Option<&'a Field> = None;
        for (depth, name) in path.parts().iter().enumerate() {
            let parts = &path.parts()[..=depth];
            let ambiguous = |candidates| Error::AmbiguousColumn { path: ColumnPath::new(parts), candidates };
            found = Some(loop {
                if let Some(field) = self.schema.find_child(found, name).map_err(ambiguous)? {
                    break field;
                }
                if let Some(field) = self.resolve_alias(found, name).map_err(ambiguous)? {
                    break field;
                }
                match found.map(|parent| (&parent.ty, parent.ty.children().last())) {
                    Some((Type::List(_) | Type::Map(_), Some(inner))) if inner.ty.is_nested() => {
                        found = Some(inner)
                    }
                    None if let Some(column) =
                        MetadataColumn::named(name).filter(|_| self.metadata_columns) =>
                    {
                        break column.field();
                    }
                    _ => return Ok(Err(LookupFailure { parent: found, parts })),
                }
            });
        }
        found.map(Ok).ok_or_else(|| Error::Invalid("a column's name is missing".into()))
    }

    fn resolve_alias(&self, parent: Option<&Field>, name: &str) -> Result<Option<&'a Field>, Vec<String>> {
        let is_child =
            |id| self.schema.parent(id).map(|ancestor| ancestor.id) == parent.map(|parent| parent.id);
        let sibling_aliases: Vec<_> = (self.aliases.get(&*fold_name(name)).into_iter().flatten())
            .filter(|alias| is_child(alias.field_id))
            .filter_map(|alias| Some((alias, self.schema.field(alias.field_id)?)))
            .collect();
        let Some(&(alias, field)) = find_by_name(&sibling_aliases, name, |(alias, _)| &alias.name)? else {
            return Ok(None);
        };
        let expiration = alias.expires_ms.map_or_else(String::new, |ms| {
            let end = Value::Long(ms.saturating_mul(1000)).to_text(&Type::Timestamp);
            format!(", which works until {} UTC", end.split('.').next().unwrap_or_default())
        });
        let current_path = self.path_of(field.id);
        let warning = Warning::new(
            WarningKind::Alias,
            format!(
                "{} is an alias{expiration}; the column is now named {current_path}",
                crate::quote_name(name)
            ),
        );
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
        Ok(Some(field))
    }

    /// Returns the ID of the child of `parent` that most recently had `name`.
    fn find_by_former_name(&self, parent: Option<&Field>, name: &str) -> Option<FieldId> {
        self.table?.schemas_newest_first().find_map(|schema| {
            let parent = parent.map_or(Some(None), |parent| schema.field(parent.id).map(Some))?;
            Some(schema.find_child(parent, name).ok()??.id)
        })
    }

    fn build_hint(&self, parent: Option<&Field>, name: &str) -> NameHint {
        if let Some(id) = self.find_by_former_name(parent, name) {
            let is_current = |table: &TableMetadata| table.current_schema().id() == self.schema.id();
            let exists_now = self
                .table
                .is_some_and(|table| !is_current(table) && table.current_schema().field(id).is_some());
            return match (self.schema.path_of(id), exists_now) {
                (Some(path), _) if self.table.is_some_and(is_current) => NameHint::RenamedTo(path),
                (Some(path), _) => NameHint::DidYouMean(path),
                (None, true) => NameHint::NotInThisVersion,
                (None, false) => NameHint::Dropped,
            };
        }
        let siblings = parent.map_or(self.schema.fields(), |parent| parent.ty.children());
        let closest = closest_name(name, siblings.iter().map(|field| field.name.as_str()));
        match siblings.iter().find(|field| Some(field.name.as_str()) == closest) {
            Some(field) => NameHint::DidYouMean(self.path_of(field.id)),
            None => NameHint::Candidates(siblings.iter().map(|field| field.name.clone()).collect()),
        }
    }

    fn path_of(&self, id: FieldId) -> ColumnPath {
        self.schema.path_of(id).unwrap_or_default()
    }
}
