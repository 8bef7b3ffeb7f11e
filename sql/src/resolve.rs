//! Resolves the table names of a statement to tables.

use std::sync::Arc;

use firn_catalog::{Table, TableName};
use firn_spec::{TableMetadata, closest_name};
use sqlparser::ast::Ident;

use crate::error::to_position;
use crate::metadata_tables::MetadataTableType;
use crate::statement_context::StatementContext;
use crate::table_reference::{
    PINNED_QUOTE, ResolvedTable, TableSuffix, is_data_file, is_not_found_error, to_name_parts,
};
use crate::{Error, Result};

fn is_path(part: &Ident) -> bool {
    part.quote_style == Some('\'') || part.value.contains('/') || part.value.ends_with(".metadata.json")
}

impl StatementContext {
    /// Resolves `parts` to a table. A table with the full name takes precedence over a shorter name plus a suffix.
    pub(crate) fn resolve_table(&self, parts: &[Ident]) -> Result<ResolvedTable> {
        let (Some(first), Some((last, before))) = (parts.first(), parts.split_last()) else {
            return Err(Error::at(self.end_location(), "a table's name is missing"));
        };
        if let Some(pinned) =
            self.pinned.borrow().as_ref().filter(|_| first.quote_style == Some(PINNED_QUOTE))
        {
            return Ok(pinned.clone());
        }
        let with_suffix = match last.value.rsplit_once(['$', '#']) {
            Some((name, suffix)) => TableSuffix::parse(suffix)
                .map(|suffix| ([before, &[Ident { value: name.into(), ..last.clone() }]].concat(), suffix)),
            None => TableSuffix::parse(&last.value)
                .filter(|_| !before.is_empty())
                .map(|suffix| (before.to_vec(), suffix)),
        };
        let found = match (self.load_table(parts), with_suffix) {
            (Err(error), Some((shorter, suffix))) if is_not_found_error(&error) || is_path(first) => {
                self.load_table(&shorter).map(|table| (table, suffix))
            }
            (loaded, _) => loaded.map(|table| (table, TableSuffix::None)),
        };
        let (table, suffix) =
            found.map_err(|error| self.explain_unresolved_name(parts, &error).unwrap_or(error))?;
        let mut resolved = ResolvedTable::new(table, suffix, first.span.start);
        // Compare by UUID and location too, to match a table that is referenced by its path.
        let identity = |metadata: &TableMetadata| (metadata.uuid(), metadata.location().to_string());
        let is_substitute = |(name, metadata): &&(TableName, Arc<TableMetadata>)| {
            Some(name) == resolved.name.as_ref() || identity(metadata) == identity(&resolved.stored.metadata)
        };
        if let Some((_, metadata)) = self.substitutes.iter().find(is_substitute) {
            resolved.stored.metadata = metadata.clone();
        }
        Ok(resolved)
    }

    /// Returns a more specific error than `error` if `parts` names a data file, `information_schema` or an unknown
    /// metadata table.
    fn explain_unresolved_name(&self, parts: &[Ident], error: &Error) -> Option<Error> {
        let (last, before) = parts.split_last()?;
        if is_data_file(&last.value) {
            // sqlparser records no span for a name in single quotes.
            let position = to_position(parts[0].span.start).or(to_position(self.end_location()));
            return Some(Error::FileAsTable { path: last.value.clone(), position });
        }
        let message = if !is_not_found_error(error) {
            return None;
        } else if before.last()?.value.eq_ignore_ascii_case("information_schema") {
            "there is no information_schema; use SHOW TABLES and DESCRIBE".into()
        } else {
            let names = self.load_table(before).ok().map(|_| MetadataTableType::names())?;
            match closest_name(&last.value, names) {
                Some(suggestion) => format!("no metadata table {last} (did you mean {suggestion}?)"),
                None => format!("no metadata table {last}; there are {}", names.join(", ")),
            }
        };
        Some(Error::at(parts[0].span.start, message).with_kind(firn_spec::ErrorKind::NotFound))
    }

    /// Loads the table named `parts`, without interpreting a suffix. The result is cached for the statement.
    pub(crate) fn load_table(&self, parts: &[Ident]) -> Result<Table> {
        let key = to_name_parts(parts);
        if let Some((_, table)) = self.loaded.borrow().iter().find(|(other, _)| *other == key) {
            return Ok(table.clone());
        }
        let table = match parts {
            [path] if is_path(path) => self.wait_for(self.catalog().open_path(&path.value))??,
            _ => self.wait_for(self.catalog().load_table(&self.qualify_table_name(parts)?))??,
        };
        let mut loaded = self.loaded.borrow_mut();
        let is_same = |other: &&Table| other.name().is_some() && other.name() == table.name();
        let table = loaded.iter().map(|(_, other)| other).find(is_same).unwrap_or(&table).clone();
        loaded.push((key, table.clone()));
        Ok(table)
    }

    /// Qualifies `parts` as the name of a catalog table, which need not exist.
    pub(crate) fn qualify_table_name(&self, parts: &[Ident]) -> Result<TableName> {
        match parts.iter().find(|part| is_path(part)) {
            Some(path) => Err(Error::at(path.span.start, "expected a table's name here, not a path")),
            None => Ok(self.session.table_name(&to_name_parts(parts))),
        }
    }
}
