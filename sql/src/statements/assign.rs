//! Resolves the fields that a statement writes to.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray};
use arrow::compute::nullif;
use arrow::datatypes::Fields;
use firn_spec::{ColumnPath, Field, FieldId, Names, Schema, Type};
use sqlparser::ast::Ident;

use crate::statement_context::StatementContext;
use crate::table_reference::ResolvedTable;
use crate::{Error, Reference, Result};

pub(super) struct WriteTarget<'a> {
    context: &'a StatementContext,
    table: &'a ResolvedTable,
    names: Names<'a>,
    /// The fields assigned so far, including their descendants.
    assigned: RefCell<HashSet<FieldId>>,
}

impl<'a> WriteTarget<'a> {
    pub(super) fn new(context: &'a StatementContext, table: &'a ResolvedTable) -> Self {
        let metadata = &table.stored.metadata;
        Self {
            context,
            table,
            names: Names::for_table(metadata, metadata.current_schema()),
            assigned: RefCell::default(),
        }
    }

    pub(super) fn schema(&self) -> &'a Schema {
        self.names.schema()
    }

    pub(super) fn path_of(&self, field: &Field) -> ColumnPath {
        self.schema().path_of(field.id).unwrap_or_default()
    }

    /// Resolves `name` to a column, or to a field of the struct `parent`.
    pub(super) fn resolve_field(&self, parent: Option<&Field>, name: &Ident) -> Result<&'a Field> {
        if let Some(parent) = parent.filter(|parent| !matches!(parent.ty, Type::Struct(_))) {
            let message =
                format!("{} is not a struct, so it can only be set as a whole", self.path_of(parent));
            return Err(Error::at(name.span.start, message));
        }
        let path = parent.map(|parent| self.path_of(parent)).unwrap_or_default().child(&name.value);
        let span = name.span;
        let field =
            self.names.resolve(&path).map_err(|source| Error::UnknownColumn { source, span: Some(span) })?;
        let alias = self.names.take_warnings().pop();
        let table = self.table.name.clone();
        let written = name.value.clone();
        self.context.record_reference(Reference {
            table,
            field_id: field.id,
            written,
            via_alias: alias.is_some(),
            span,
        });
        alias.into_iter().for_each(|warning| self.context.warn(warning));
        Ok(field)
    }

    /// Marks `field` as assigned. Fails if it, an ancestor or a descendant is already assigned.
    pub(super) fn mark_assigned(&self, field: &Field, name: &Ident) -> Result<()> {
        if field.walk().all(|part| self.assigned.borrow_mut().insert(part.id)) {
            return Ok(());
        }
        Err(Error::at(name.span.start, format!("{} is given twice", self.path_of(field))))
    }
}

/// Returns `old`, the values of `field`, with the values of the field `id` replaced by `new`. That is `field` itself
/// or a field of its nested structs.
///
/// As in Spark, setting a field of a null struct makes a struct whose other fields are null.
pub(super) fn replace_field(old: &ArrayRef, field: &Field, id: FieldId, new: &ArrayRef) -> Result<ArrayRef> {
    if field.id == id {
        return Ok(new.clone());
    }
    let Some(parent) = old.as_struct_opt().filter(|_| field.walk().any(|inner| inner.id == id)) else {
        return Ok(old.clone());
    };
    let is_null = parent.nulls().map(|nulls| BooleanArray::from(!nulls.inner()));
    let mut fields = Vec::new();
    let mut children = Vec::new();
    for ((arrow_field, values), child) in
        parent.fields().iter().zip(parent.columns()).zip(field.ty.children())
    {
        let values = match &is_null {
            Some(is_null) if child.ty != Type::Unknown => nullif(values, is_null)?,
            _ => values.clone(),
        };
        let values = replace_field(&values, child, id, new)?;
        // Nullable, so that the writer reports the row if a required field is null.
        fields.push(
            arrow_field.as_ref().clone().with_data_type(values.data_type().clone()).with_nullable(true),
        );
        children.push(values);
    }
    Ok(Arc::new(StructArray::try_new(Fields::from(fields), children, None)?))
}
