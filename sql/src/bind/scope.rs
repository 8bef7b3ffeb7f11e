//! Scopes: the relations and columns that are visible at one point in a query, and name lookup in them.

use std::rc::Rc;

use firn_spec::{
    ColumnPath, Field, FieldId, MetadataColumn, NameHint, Names, Warning, closest_name, find_by_name,
    quote_name,
};
use sqlparser::ast::{Expr, Ident};

use super::columns::Columns;
use crate::table_reference::ScannedTable;
use crate::{Error, Result};

/// The table field whose value an expression yields unchanged.
#[derive(Clone)]
pub(super) struct FieldOrigin {
    pub(super) source: Rc<ScannedTable>,
    pub(super) field_id: FieldId,
}

impl FieldOrigin {
    pub(super) fn field(&self) -> Option<&Field> {
        self.source.version.schema.field(self.field_id)
    }

    pub(super) fn at(&self, field: &Field) -> Self {
        Self { source: self.source.clone(), field_id: field.id }
    }

    pub(super) fn names(&self) -> Names<'_> {
        self.source.names()
    }
}

#[derive(Clone)]
pub(super) struct BoundColumn {
    pub(super) name: String,
    /// The expression that refers to the column in the rewritten query.
    pub(super) expr: Expr,
    pub(super) origin: Option<FieldOrigin>,
    /// Whether `name` is the table field's name, so that renaming the field changes it.
    pub(super) is_inherited: bool,
    /// Whether `*` omits the column.
    pub(super) is_hidden: bool,
}

impl BoundColumn {
    /// Creates a column that is referenced by its unqualified name and has no origin.
    pub(super) fn unqualified(name: &str) -> Self {
        let expr = Expr::Identifier(crate::syntax::nodes::quoted(name));
        Self { name: name.into(), expr, origin: None, is_inherited: false, is_hidden: false }
    }
}

pub(super) struct Relation {
    /// Its alias, or else its namespace and name.
    pub(super) name: Vec<String>,
    pub(super) columns: Columns,
}

#[derive(Default)]
pub(super) struct Scope {
    pub(super) relations: Vec<Relation>,
    /// The candidates for an unqualified name, in the order of `*`. A `USING` column occurs once.
    pub(super) columns: Columns,
}

impl Scope {
    pub(super) fn from_columns(columns: Vec<BoundColumn>) -> Self {
        Self { relations: Vec::new(), columns: columns.into() }
    }

    pub(super) fn extend(&mut self, mut other: Self) {
        self.relations.extend(other.relations);
        self.columns.append(&mut other.columns);
    }

    /// Finds the relation whose qualified name ends with `parts`.
    pub(super) fn find_relation(&self, parts: &[Ident]) -> Result<Option<&Relation>> {
        let Some((last, namespace)) = parts.split_last() else { return Ok(None) };
        let in_namespace = |relation: &&Relation| {
            relation.name.len() >= parts.len()
                && (relation.name.iter().rev().skip(1).zip(namespace.iter().rev()))
                    .all(|(name, part)| name.to_lowercase() == part.value.to_lowercase())
        };
        let candidates: Vec<_> = self.relations.iter().filter(in_namespace).collect();
        let found =
            find_unique(&candidates, &last.value, |relation| relation.name.last().map_or("", String::as_str));
        found.map(|found| found.copied()).map_err(|()| {
            Error::at(last.span.start, format!("several tables here are named {last}; give each an alias"))
        })
    }
}

/// A column that a name matched.
pub(super) struct ColumnMatch {
    pub(super) column: BoundColumn,
    pub(super) index: usize,
    /// The warning, if the name is an alias of the field.
    pub(super) alias: Option<Warning>,
}

/// Finds `name` by exact match, then case-insensitively, then among the aliases of the columns' tables.
pub(super) fn find_column(columns: &Columns, name: &Ident) -> Result<Option<ColumnMatch>> {
    let ambiguous = || {
        let candidates: Vec<_> =
            columns.find_named(&name.value).map(|(_, column)| format_column_expr(&column.expr)).collect();
        let hint = if candidates.len() > 1 { candidates.join(" or ") } else { "its table before it".into() };
        Error::at(name.span.start, format!("column {} is ambiguous: write {hint}", quote_name(&name.value)))
    };
    for is_hidden in [false, true] {
        let matching: Vec<_> =
            columns.find_named(&name.value).filter(|(_, column)| column.is_hidden == is_hidden).collect();
        if let Some((index, column)) =
            find_unique(&matching, &name.value, |entry| &entry.1.name).map_err(|()| ambiguous())?
        {
            return Ok(Some(ColumnMatch { column: (*column).clone(), index: *index, alias: None }));
        }
    }
    let mut found = None;
    for origin in list_distinct_origins(columns) {
        let names = origin.names();
        let Ok(field) = names.resolve(&name.value.as_str().into()) else { continue };
        let alias = names.take_warnings().pop();
        for (index, column) in
            columns.iter().enumerate().filter(|(_, column)| column.is_inherited && alias.is_some())
        {
            let is_field =
                |other: &FieldOrigin| Rc::ptr_eq(&other.source, &origin.source) && other.field_id == field.id;
            if column.origin.as_ref().is_some_and(is_field) {
                let column = BoundColumn { name: name.value.clone(), is_inherited: false, ..column.clone() };
                if found.replace(ColumnMatch { column, index, alias: alias.clone() }).is_some() {
                    return Err(ambiguous());
                }
            }
        }
    }
    Ok(found)
}

/// Returns the error for a `name` that matches none of `columns`, with a hint from their tables' schema history.
pub(super) fn create_unknown_column_error(columns: &[BoundColumn], name: &Ident) -> Error {
    let path = ColumnPath::from(name.value.as_str());
    for origin in list_distinct_origins(columns) {
        let version = origin.source.metadata.format_version();
        if let Some(Err(error)) =
            MetadataColumn::named(&name.value).map(|column| column.check_version(version))
        {
            return Error::locate(name.span.start, error);
        }
    }
    let from_history =
        list_distinct_origins(columns).into_iter().filter_map(|origin| match origin.names().resolve(&path) {
            Err(firn_spec::Error::UnknownColumn { hint, .. }) => Some(hint),
            _ => None,
        });
    let rank = |hint: &NameHint| match hint {
        NameHint::RenamedTo(_) => 0,
        NameHint::Dropped | NameHint::NotInThisVersion => 1,
        NameHint::DidYouMean(_) => 3,
        NameHint::Candidates(_) => 5,
    };
    let visible: Vec<_> = columns.iter().filter(|column| !column.is_hidden).map(|c| c.name.clone()).collect();
    let suggestion = closest_name(&name.value, visible.iter().map(String::as_str));
    let hint = match suggestion.map(|suggestion| NameHint::DidYouMean(suggestion.into())) {
        Some(suggestion) => suggestion,
        None if visible.is_empty() => {
            let message = format!("no column {path} can be named here; text goes in single quotes");
            return Error::at(name.span.start, message);
        }
        None => NameHint::Candidates(visible),
    };
    let hint = std::iter::once(hint).chain(from_history).min_by_key(rank).unwrap_or(NameHint::Dropped);
    if name.quote_style == Some('"') && matches!(hint, NameHint::Candidates(_)) {
        let unknown = firn_spec::Error::UnknownColumn { path, hint };
        return Error::at(name.span.start, format!("{unknown}; text goes in single quotes"));
    }
    Error::UnknownColumn { source: firn_spec::Error::UnknownColumn { path, hint }, span: Some(name.span) }
}

fn list_distinct_origins(columns: &[BoundColumn]) -> Vec<&FieldOrigin> {
    let mut origins: Vec<_> = columns.iter().filter_map(|column| column.origin.as_ref()).collect();
    origins.sort_by_key(|origin| Rc::as_ptr(&origin.source));
    origins.dedup_by_key(|origin| Rc::as_ptr(&origin.source));
    origins
}

/// [`find_by_name`] among items whose names may repeat.
fn find_unique<'a, T>(items: &'a [T], name: &str, name_of: impl Fn(&T) -> &str) -> Result<Option<&'a T>, ()> {
    if items.iter().filter(|item| name_of(item) == name).nth(1).is_some() {
        return Err(());
    }
    find_by_name(items, name, name_of).map_err(drop)
}

fn format_column_expr(expr: &Expr) -> String {
    match expr {
        Expr::CompoundIdentifier(parts) => ColumnPath::new(parts.iter().map(|part| &part.value)).to_string(),
        other => other.to_string(),
    }
}
