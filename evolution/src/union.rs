//! Union by name: evolution of a table's schema to accept data with another schema.

use firn_spec::{ColumnPath, Field, Literal, Names, Schema, TableMetadata, Type};

use crate::{Change, Error, Position, Result, to_default_literal};

/// Returns the changes after which `table` accepts rows of `incoming`, with fields matched by name at any depth.
///
/// New fields are added as optional, types are promoted, a required field that is optional in `incoming` becomes
/// optional, and the comments and write defaults of `incoming` are copied. No field is dropped, and a narrower type
/// is ignored. Promoting a date to a timestamp requires an explicit change.
///
/// # Errors
/// If two types cannot be reconciled, or `incoming` uses the former name of a column.
pub fn union_by_name(table: &TableMetadata, incoming: &Schema) -> Result<Vec<Change>> {
    let mut union =
        SchemaUnion { names: Names::for_table(table, table.current_schema()), changes: Vec::new() };
    union.merge_fields(&ColumnPath::default(), incoming.fields())?;
    Ok(union.changes)
}

struct SchemaUnion<'a> {
    names: Names<'a>,
    changes: Vec<Change>,
}

impl SchemaUnion<'_> {
    fn merge_fields(&mut self, parent: &ColumnPath, incoming: &[Field]) -> Result<()> {
        for field in incoming {
            let column = parent.child(&field.name);
            if let Some(existing) = self.names.find(&column)? {
                self.merge_field(existing, &parent.child(&existing.name), field)?;
            } else if let Some(renamed) = self.names.renamed_to(&column) {
                return Err(Error::FormerName { former: column, column: renamed });
            } else {
                self.changes.push(Change::AddColumn {
                    parent: parent.clone(),
                    field: Field { required: false, ..field.clone() },
                    position: Position::Last,
                    if_not_exists: false,
                });
            }
        }
        Ok(())
    }

    fn merge_field(&mut self, existing: &Field, column: &ColumnPath, incoming: &Field) -> Result<()> {
        let from = &existing.ty;
        let to = &incoming.ty;
        match from {
            Type::Struct(_) if from.is_same_kind(to) => self.merge_fields(column, to.children())?,
            _ if from.is_same_kind(to) => {
                for (member, incoming) in from.children().iter().zip(to.children()) {
                    self.merge_field(member, &column.child(&member.name), incoming)?;
                }
            }
            _ if to.promotion_version(from).is_some() => {}
            _ if from.promotion_version(to).is_some() && *from != Type::Date => {
                self.changes.push(Change::set_type(column.clone(), to.clone()));
            }
            _ => {
                let from = Box::new(from.clone());
                let to = Box::new(to.clone());
                return Err(Error::IllegalPromotion { column: column.clone(), from, to });
            }
        }
        if existing.required && !incoming.required {
            self.changes.push(Change::SetRequired { column: column.clone(), required: false });
        }
        if incoming.doc.is_some() && incoming.doc != existing.doc {
            self.changes.push(Change::SetComment { column: column.clone(), comment: incoming.doc.clone() });
        }
        let default = to_default_literal(incoming.write_default.as_ref(), to);
        if default != Literal::Null && default != to_default_literal(existing.write_default.as_ref(), from) {
            self.changes.push(Change::SetDefault { column: column.clone(), default });
        }
        Ok(())
    }
}
