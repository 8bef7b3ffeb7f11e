//! The schema of a data file: the table schema without its fields of type `unknown`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array};
use firn_spec::arrow::type_to_arrow;
use firn_spec::{Field, Schema, Type};

use super::DataError;
use crate::Result;

pub(super) struct FileSchema {
    table_schema: Schema,
    stored: Schema,
}

impl FileSchema {
    pub(super) fn new(table_schema: &Schema) -> Result<Self> {
        let stored = Schema::new(table_schema.fields().iter().filter_map(prune_unknown_fields).collect());
        if stored.fields().is_empty() {
            return Err(DataError::NothingToStore.into());
        }
        Ok(Self { table_schema: table_schema.clone(), stored })
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.stored
    }

    /// The stored columns of `batch`, which has the table schema.
    pub(super) fn project(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.project_fields(self.table_schema.fields(), batch.columns())
    }

    fn project_fields(&self, fields: &[Field], arrays: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let projected = fields.iter().zip(arrays).map(|(field, array)| self.project_field(field, array));
        projected.filter_map(Result::transpose).collect()
    }

    fn project_field(&self, field: &Field, array: &ArrayRef) -> Result<Option<ArrayRef>> {
        let Some(stored) = self.stored.field(field.id) else {
            // A container that is not stored is read back as null, so all of its values must be null.
            return match array.logical_null_count() == array.len() {
                true => Ok(None),
                false => {
                    Err(DataError::NothingToStoreIn(self.table_schema.path_of(field.id).unwrap_or_default())
                        .into())
                }
            };
        };
        if stored.ty == field.ty {
            return Ok(Some(array.clone()));
        }
        let children = field.ty.children();
        let data_type = type_to_arrow(&stored.ty);
        let children = match (&field.ty, &data_type) {
            (Type::Map(_), arrow::datatypes::DataType::Map(entry, _)) => {
                let entries = array.as_map().entries();
                vec![replace_children(
                    entries,
                    entry.data_type(),
                    self.project_fields(children, entries.columns())?,
                )?]
            }
            (Type::List(_), _) => {
                self.project_fields(children, &[Arc::clone(array.as_list::<i32>().values())])?
            }
            _ => self.project_fields(children, array.as_struct().columns())?,
        };
        replace_children(array, &data_type, children).map(Some)
    }
}

fn replace_children(
    array: &dyn Array,
    data_type: &arrow::datatypes::DataType,
    children: Vec<ArrayRef>,
) -> Result<ArrayRef> {
    let children = children.iter().map(|child| child.to_data()).collect();
    Ok(make_array(array.to_data().into_builder().data_type(data_type.clone()).child_data(children).build()?))
}

/// Parquet has no empty group, so a container is pruned if all of its fields are.
fn prune_unknown_fields(field: &Field) -> Option<Field> {
    let ty = match &field.ty {
        Type::Unknown => return None,
        Type::Struct(children) => {
            let children: Vec<_> = children.iter().filter_map(prune_unknown_fields).collect();
            if children.is_empty() {
                return None;
            }
            Type::Struct(children)
        }
        Type::List(element) => Type::List(Box::new(prune_unknown_fields(element)?)),
        Type::Map(pair) => {
            Type::Map(Box::new([prune_unknown_fields(&pair[0])?, prune_unknown_fields(&pair[1])?]))
        }
        other => other.clone(),
    };
    Some(Field { ty, ..field.clone() })
}
