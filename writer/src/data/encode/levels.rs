//! Computes Parquet definition and repetition levels.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::filter;
use firn_spec::{Field, Type};

use super::rle;
use crate::Result;

/// The levels of one leaf. A slot is one pair of levels: a value, a null, or a null or empty container.
pub(super) enum Levels {
    /// A top-level primitive column, with one slot for each row.
    Flat {
        rows: usize,
        is_optional: bool,
        nulls: Option<NullBuffer>,
    },
    Nested {
        rows: usize,
        slots: NestedLevels,
    },
}

#[derive(Clone)]
pub(super) struct NestedLevels {
    definitions: Vec<u8>,
    /// Empty outside lists and maps.
    repetitions: Vec<u8>,
    /// The definition level of the slots that have a value.
    max_definition: u8,
    /// The number of enclosing lists and maps.
    max_repetition: u8,
}

/// The numbers of rows, level slots and non-null values in one page.
#[derive(Clone, Copy)]
pub(super) struct PageCounts {
    pub(super) rows: usize,
    pub(super) slots: usize,
    pub(super) values: usize,
}

impl Levels {
    pub(super) fn flat(field: &Field, rows: usize, nulls: Option<NullBuffer>) -> Self {
        Self::Flat { rows, is_optional: !field.required, nulls }
    }

    pub(super) fn rows(&self) -> usize {
        let (Self::Flat { rows, .. } | Self::Nested { rows, .. }) = self;
        *rows
    }

    /// Appends the levels of `rows` rows, starting at slot `start`.
    pub(super) fn write(&self, start: usize, rows: usize, out: &mut Vec<u8>) -> PageCounts {
        match self {
            Self::Flat { is_optional, nulls, .. } => {
                let nulls = nulls.as_ref().map(|nulls| nulls.slice(start, rows));
                if *is_optional {
                    rle::write_validity(nulls.as_ref(), rows, out);
                }
                PageCounts { rows, slots: rows, values: rows - nulls.map_or(0, |nulls| nulls.null_count()) }
            }
            Self::Nested { slots: levels, .. } => {
                let slots = if levels.max_repetition == 0 {
                    rows
                } else {
                    count_slots(&levels.repetitions[start..], rows)
                };
                if levels.max_repetition > 0 {
                    rle::write_levels(&levels.repetitions[start..start + slots], levels.max_repetition, out);
                }
                let definitions = &levels.definitions[start..start + slots];
                if levels.max_definition > 0 {
                    rle::write_levels(definitions, levels.max_definition, out);
                }
                PageCounts {
                    rows,
                    slots,
                    values: memchr::memchr_iter(levels.max_definition, definitions).count(),
                }
            }
        }
    }
}

/// The number of slots in the first `rows` rows. A row starts at each repetition level of 0.
fn count_slots(repetitions: &[u8], rows: usize) -> usize {
    let mut row_starts = 0;
    let is_past_end = |level: &u8| {
        row_starts += usize::from(*level == 0);
        row_starts > rows
    };
    repetitions.iter().position(is_past_end).unwrap_or(repetitions.len())
}

/// Calls `visit` with the levels and the values of each leaf of a conformed column, in schema order.
pub(super) fn for_each_leaf(
    field: &Field,
    array: &ArrayRef,
    visit: &mut dyn FnMut(Levels, &ArrayRef) -> Result<()>,
) -> Result<()> {
    let rows = array.len();
    if !field.ty.is_nested() {
        return visit(Levels::flat(field, rows, array.nulls().cloned()), array);
    }
    let root = NestedLevels {
        definitions: vec![0; rows],
        repetitions: Vec::new(),
        max_definition: 0,
        max_repetition: 0,
    };
    root.visit_leaves(field, array, &mut |slots, leaf| visit(Levels::Nested { rows, slots }, leaf))
}

/// The array without its nulls.
pub(super) fn remove_nulls(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => filter(array, &BooleanArray::new(nulls.inner().clone(), None))?,
        None => array.clone(),
    })
}

impl NestedLevels {
    /// `array` has one element for each slot whose definition level is `max_definition`.
    fn visit_leaves(
        mut self,
        field: &Field,
        array: &ArrayRef,
        visit: &mut dyn FnMut(Self, &ArrayRef) -> Result<()>,
    ) -> Result<()> {
        if !field.required {
            self.apply_validity(array.nulls());
        }
        let (slots, children) = match &field.ty {
            Type::Struct(_) => (self, remove_nulls(array)?.as_struct().columns().to_vec()),
            Type::List(_) => {
                let list = array.as_list::<i32>();
                self.expand_lists(list.offsets(), list.nulls(), std::slice::from_ref(list.values()))
            }
            Type::Map(_) => {
                let map = array.as_map();
                self.expand_lists(map.offsets(), map.nulls(), map.entries().columns())
            }
            _ => return visit(self, array),
        };
        let mut children = field.ty.children().iter().zip(&children);
        children.try_for_each(|(field, array)| slots.clone().visit_leaves(field, array, visit))
    }

    /// Increments the definition level of each defined slot whose element is not null.
    fn apply_validity(&mut self, nulls: Option<&NullBuffer>) {
        let max_definition = self.max_definition;
        match nulls.filter(|nulls| nulls.null_count() > 0) {
            None => {
                self.definitions.iter_mut().for_each(|level| *level += u8::from(*level == max_definition))
            }
            Some(nulls) => {
                let levels = self.definitions.iter_mut().filter(|level| **level == max_definition);
                levels.zip(nulls).for_each(|(level, is_valid)| *level += u8::from(is_valid));
            }
        }
        self.max_definition += 1;
    }

    /// Returns the levels and the arrays of the list elements. A conformed list that is null has no elements.
    fn expand_lists(
        &self,
        offsets: &OffsetBuffer<i32>,
        nulls: Option<&NullBuffer>,
        elements: &[ArrayRef],
    ) -> (Self, Vec<ArrayRef>) {
        let first = offsets[0] as usize;
        let count = (offsets[offsets.len() - 1] - offsets[0]) as usize;
        let max_definition = self.max_definition + 1;
        let max_repetition = self.max_repetition + 1;
        // Initialize every slot as a continuation of a list, so that only the first slot of each list must be set.
        let max_slots = self.definitions.len() + count;
        let mut definitions = vec![max_definition; max_slots];
        let mut repetitions = vec![max_repetition; max_slots];
        let mut next = 0;
        let is_valid = |(list, _): &(usize, usize)| nulls.is_none_or(|nulls| nulls.is_valid(*list));
        let mut lengths = offsets.lengths().enumerate().filter(is_valid).map(|(_, length)| length);
        for (slot, level) in self.definitions.iter().enumerate() {
            let length = if *level == self.max_definition { lengths.next().unwrap_or(0) } else { 0 };
            definitions[next] = level + u8::from(length > 0);
            repetitions[next] = self.repetitions.get(slot).copied().unwrap_or(0);
            next += length.max(1);
        }
        definitions.truncate(next);
        repetitions.truncate(next);
        let elements = elements.iter().map(|elements| elements.slice(first, count)).collect();
        (Self { definitions, repetitions, max_definition, max_repetition }, elements)
    }
}
