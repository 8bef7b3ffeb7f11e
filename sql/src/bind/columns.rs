//! A list of columns with a case-insensitive name index.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use firn_spec::fold_name;

use super::scope::BoundColumn;

#[derive(Default)]
pub(super) struct Columns {
    list: Vec<BoundColumn>,
    /// Built on the first lookup, and cleared by any mutation.
    by_folded_name: OnceCell<HashMap<String, Vec<usize>>>,
}

impl Columns {
    /// Returns the columns that match `name` case-insensitively, with their indices.
    pub(super) fn find_named(&self, name: &str) -> impl Iterator<Item = (usize, &BoundColumn)> {
        let indices = self.by_folded_name.get_or_init(|| {
            let mut indices = HashMap::<_, Vec<_>>::with_capacity(self.list.len());
            for (index, column) in self.list.iter().enumerate() {
                indices.entry(fold_name(&column.name).into()).or_default().push(index);
            }
            indices
        });
        indices.get(&*fold_name(name)).into_iter().flatten().map(|index| (*index, &self.list[*index]))
    }
}

impl From<Vec<BoundColumn>> for Columns {
    fn from(list: Vec<BoundColumn>) -> Self {
        Self { list, by_folded_name: OnceCell::new() }
    }
}

impl Deref for Columns {
    type Target = Vec<BoundColumn>;

    fn deref(&self) -> &Vec<BoundColumn> {
        &self.list
    }
}

impl DerefMut for Columns {
    fn deref_mut(&mut self) -> &mut Vec<BoundColumn> {
        self.by_folded_name.take();
        &mut self.list
    }
}
