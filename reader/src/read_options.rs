//! The projection and options of a scan, in a form that does not depend on table metadata.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::{DataType, Schema as ArrowSchema, SchemaRef};
use firn_spec::arrow::{field_to_arrow, type_to_arrow, value_field};
use firn_spec::{Field, FieldId, MetadataColumn, Operand, Schema, Type, VariantAccess};
use serde::{Deserialize, Serialize};

use crate::Result;
use firn_compute::internal::build_map_array;

/// The projection, name mapping and options needed to read the tasks of a scan. It is serializable, so a worker process
/// needs no catalog and no metadata file. The serialized form is specific to one version of Firn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[doc(alias = "ReadOptions")]
pub struct ScanRecipe {
    /// The output columns, followed by the columns that filters and equality deletes reference.
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) output_names: Vec<String>,
    /// The index in `columns` of each filter operand.
    pub(crate) operands: Vec<(Operand, usize)>,
    /// The index in `columns` of each equality field.
    pub(crate) key_columns: BTreeMap<FieldId, usize>,
    /// Unparsed JSON, because it must be valid only if a file has no field IDs.
    pub(crate) name_mapping: Option<String>,
    pub(crate) limit: Option<usize>,
    pub(crate) unordered: bool,
}

impl ScanRecipe {
    /// A recipe that outputs the top-level `fields`.
    pub(crate) fn from_fields(fields: &[Field]) -> Self {
        let column = |field: &Field| ScanColumn { root: field.clone(), target: field.id, variant: None };
        Self {
            columns: fields.iter().map(column).collect(),
            output_names: fields.iter().map(|field| field.name.clone()).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn output_schema(&self) -> SchemaRef {
        let fields = self.columns.iter().zip(&self.output_names).map(|(column, name)| {
            let value = narrow_field(&column.root, column.target);
            match column.variant {
                Some(_) => value_field(name, &value.ty),
                None => field_to_arrow(&value).with_name(name),
            }
        });
        Arc::new(ArrowSchema::new(fields.collect::<Vec<_>>()))
    }

    /// Appends a column that is not part of the output, and returns its index. Its fields become optional, because
    /// deleted rows may hold nulls in a field that is now required.
    pub(crate) fn push_filter_column(&mut self, mut column: ScanColumn) -> usize {
        fn make_optional(field: &mut Field) {
            field.required = false;
            let key_count = usize::from(matches!(field.ty, Type::Map(_)));
            field.ty.children_mut().iter_mut().skip(key_count).for_each(make_optional);
        }
        make_optional(&mut column.root);
        self.columns.push(column);
        self.columns.len() - 1
    }

    pub(crate) fn find_operand_column(&self, operand: &Operand) -> Result<usize> {
        let found = self.operands.iter().find(|(candidate, _)| candidate == operand);
        found.map(|(_, column)| *column).ok_or_else(|| mismatched_task_error(operand.field_id))
    }

    pub(crate) fn find_key_column(&self, id: FieldId) -> Result<usize> {
        self.key_columns.get(&id).copied().ok_or_else(|| mismatched_task_error(id))
    }
}

fn mismatched_task_error(id: FieldId) -> crate::Error {
    firn_spec::Error::Invalid(format!(
        "a task references field {id}, which is not in the scan's recipe; use the recipe of the plan that created the task"
    ))
    .into()
}

/// A column of a scan: a field at any depth, or a path into a variant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScanColumn {
    /// The top-level field, pruned to the path to `target`. With `variant`, the target has the type of the cast.
    pub(crate) root: Field,
    pub(crate) target: FieldId,
    pub(crate) variant: Option<VariantAccess>,
}

impl ScanColumn {
    pub(crate) fn new(schema: &Schema, target: FieldId, variant: Option<VariantAccess>) -> Result<Self> {
        let root = match schema.ancestors(target).last() {
            Some(top_level) => {
                Schema::new(vec![top_level.clone()]).select(&[target]).fields().first().cloned()
            }
            None => {
                schema.field(target).or(MetadataColumn::with_id(target).map(MetadataColumn::field)).cloned()
            }
        };
        let root = root
            .ok_or_else(|| firn_spec::Error::Invalid(format!("the table has no field with ID {target}")))?;
        let column = Self { root, target, variant: variant.clone() };
        Ok(match variant {
            Some(access) => column.with_type(&access.ty),
            None => column,
        })
    }

    /// Sets the type in which the target is read.
    pub(crate) fn with_type(mut self, ty: &Type) -> Self {
        set_target_type(&mut self.root, self.target, ty);
        self
    }

    /// Extracts the target's values from an array of the root field.
    pub(crate) fn extract_target(&self, root: ArrayRef) -> Result<ArrayRef> {
        extract_target(root, &self.root, self.target)
    }
}

fn set_target_type(field: &mut Field, target: FieldId, ty: &Type) {
    if field.id == target {
        field.ty = ty.clone();
        field.required = false;
    } else {
        field.ty.children_mut().iter_mut().for_each(|child| set_target_type(child, target, ty));
    }
}

fn contains_field(field: &Field, target: FieldId) -> bool {
    field.walk().any(|descendant| descendant.id == target)
}

/// Removes the structs that enclose `target` from `field`. For example, `xs.element.y` becomes a list of `y`.
fn narrow_field(field: &Field, target: FieldId) -> Field {
    let narrow_child = |child: &Field| Field { name: child.name.clone(), ..narrow_field(child, target) };
    let ty = match (&field.ty, field.ty.children()) {
        _ if field.id == target => return field.clone(),
        (Type::Struct(_), [child]) => {
            let value = narrow_field(child, target);
            return Field { required: value.required && field.required, ..value };
        }
        (Type::List(_), [element]) => Type::List(Box::new(narrow_child(element))),
        (Type::Map(_), [key, value]) if contains_field(value, target) => {
            Type::Map(Box::new([key.clone(), narrow_child(value)]))
        }
        _ => return field.clone(),
    };
    Field { ty, ..field.clone() }
}

/// Transforms `array` as [`narrow_field`] transforms `field`.
fn extract_target(array: ArrayRef, field: &Field, target: FieldId) -> Result<ArrayRef> {
    if field.id == target {
        return Ok(array);
    }
    Ok(match (field.ty.children(), type_to_arrow(&narrow_field(field, target).ty)) {
        ([child], _) if matches!(field.ty, Type::Struct(_)) => {
            extract_target(extract_child(array.as_struct(), 0)?, child, target)?
        }
        ([element], DataType::List(narrowed_field)) => {
            let list = array.as_list::<i32>();
            let values = extract_target(list.values().clone(), element, target)?;
            Arc::new(ListArray::try_new(
                narrowed_field,
                list.offsets().clone(),
                values,
                list.nulls().cloned(),
            )?)
        }
        ([_, value], DataType::Map(narrowed_field, _)) if contains_field(value, target) => {
            let map = array.as_map();
            let pair = [map.keys().clone(), extract_target(map.values().clone(), value, target)?];
            build_map_array(&narrowed_field, map.offsets().clone(), pair, map.nulls().cloned())?
        }
        _ => array,
    })
}

/// Returns the child of `parent` at `index`, with the parent's nulls applied.
pub(crate) fn extract_child(parent: &StructArray, index: usize) -> Result<ArrayRef> {
    let child = parent.column(index);
    if parent.null_count() == 0 || child.data_type().is_null() {
        return Ok(child.clone());
    }
    Ok(nullif(child, &is_null(parent)?)?)
}
