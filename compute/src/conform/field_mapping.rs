//! Matches the input's fields to the table's by name.

use arrow::datatypes::{DataType, Fields};
use firn_spec::{ColumnPath, Field, FieldId, Names, Type};
use foldhash::HashMap;

use super::{ConformError, Result};

/// Maps the parent ID and the ID of each table field that the input has to its index among its siblings in the
/// input.
#[derive(Debug, Default)]
pub(super) struct FieldMapping(HashMap<(Option<FieldId>, FieldId), usize>);

impl FieldMapping {
    pub(super) fn new(names: &Names<'_>, input: &Fields) -> Result<Self> {
        let mut mapping = Self::default();
        mapping.map_fields(names, None, &ColumnPath::default(), input)?;
        Ok(mapping)
    }

    pub(super) fn input_index(&self, parent: Option<FieldId>, field: &Field) -> Option<usize> {
        self.0.get(&(parent, field.id)).copied()
    }

    fn map_fields(
        &mut self,
        names: &Names<'_>,
        parent: Option<FieldId>,
        path: &ColumnPath,
        input: &Fields,
    ) -> Result<()> {
        for (index, input_field) in input.iter().enumerate() {
            let field = names.resolve(&path.child(input_field.name())).map_err(ConformError::Name)?;
            let column = path.child(&field.name);
            if let Some(earlier_index) = self.0.insert((parent, field.id), index) {
                let first = input[earlier_index].name().clone();
                let second = input_field.name().clone();
                return Err(ConformError::Duplicate { column, first, second });
            }
            self.map_children(names, field, &column, input_field.data_type())?;
        }
        Ok(())
    }

    /// Maps the fields that are nested in `field`. A type mismatch is ignored here, and reported by the conversion.
    fn map_children(
        &mut self,
        names: &Names<'_>,
        field: &Field,
        path: &ColumnPath,
        input_type: &DataType,
    ) -> Result<()> {
        use DataType as D;
        match (&field.ty, input_type) {
            (_, D::Dictionary(_, values)) => self.map_children(names, field, path, values),
            (_, D::RunEndEncoded(_, values)) => self.map_children(names, field, path, values.data_type()),
            (Type::Struct(_), D::Struct(input)) => self.map_fields(names, Some(field.id), path, input),
            (
                Type::List(element),
                D::List(item)
                | D::LargeList(item)
                | D::ListView(item)
                | D::LargeListView(item)
                | D::FixedSizeList(item, _),
            ) => self.map_children(names, element, &path.child(&element.name), item.data_type()),
            (Type::Map(key_value), D::Map(entries, _)) => match entries.data_type() {
                D::Struct(input) => key_value.iter().zip(input).try_for_each(|(child, input_field)| {
                    self.map_children(names, child, &path.child(&child.name), input_field.data_type())
                }),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}
