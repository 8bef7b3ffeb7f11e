//! Infers a shredding schema from a sample of variant values.

use std::collections::BTreeMap;

use crate::variant::encoding::{DecodeError, Node, Scalar, VariantMetadata};
use arrow::array::{Array, StructArray};
use firn_spec::Type;
use foldhash::{HashMap, HashSet};

use super::get_unshredded_columns;
use super::shredding_schema::{MAX_PATH_DEPTH, ShreddingSchema};

const SAMPLE_ROWS: usize = 4096;
/// A key is shredded if at least one in this many objects at its path has it.
const MAX_OBJECTS_PER_KEY: usize = 20;
/// Each shredded path costs memory while writing, and space in the footer.
const MAX_PATHS: usize = 256;
/// Bounds memory for objects that are used as maps, whose number of distinct keys is unbounded.
const MAX_KEYS_COUNTED: usize = 20_000;

/// Infers a schema that shreds each frequent path as its most frequent type. Arrays in `sample` that are not unshredded
/// variants are ignored.
pub fn infer_shredding_schema(sample: &[&StructArray]) -> ShreddingSchema {
    let stride = sample.iter().map(|variants| variants.len()).sum::<usize>().div_ceil(SAMPLE_ROWS).max(1);
    let mut counts = TypeCounts::default();
    let mut key_budget = MAX_KEYS_COUNTED;
    let mut rng = fastrand::Rng::with_seed(0);
    for variants in sample {
        let Ok((metadata, values)) = get_unshredded_columns(variants) else { continue };
        // Pick a random row in each stride: a fixed offset would miss event types that alternate.
        let rows = (0..variants.len())
            .step_by(stride)
            .map(|start| rng.usize(start..variants.len().min(start + stride)));
        for row in rows.filter(|row| variants.is_valid(*row)) {
            // A corrupt value is reported when it is shredded.
            let _ = VariantMetadata::read(metadata.value(row))
                .and_then(|metadata| counts.add_value(&metadata, values.value(row), 0, &mut key_budget));
        }
    }
    let mut path_budget = MAX_PATHS;
    counts.infer_schema(&mut path_budget)
}

/// The counts of the types seen at one path.
#[derive(Default)]
struct TypeCounts<'a> {
    value_count: usize,
    object_count: usize,
    array_count: usize,
    /// The count of each scalar type. Integers and decimals all count as `long`.
    scalars: Vec<(Type, usize)>,
    max_integer_digits: u8,
    max_scale: u8,
    has_decimal: bool,
    fields: HashMap<&'a str, TypeCounts<'a>>,
    elements: Option<Box<TypeCounts<'a>>>,
}

impl<'a> TypeCounts<'a> {
    fn add_value(
        &mut self,
        metadata: &VariantMetadata<'a>,
        value: &'a [u8],
        depth: usize,
        key_budget: &mut usize,
    ) -> Result<(), DecodeError> {
        self.value_count += 1;
        match Node::read(value)? {
            Node::Scalar(scalar) => self.add_scalar(&scalar),
            _ if depth == MAX_PATH_DEPTH => {}
            Node::Object(fields) => {
                self.object_count += 1;
                for field in fields.iter() {
                    let (id, value) = field?;
                    let key = metadata.key(id)?;
                    let key_count = self.fields.len();
                    if *key_budget > 0 || self.fields.contains_key(key) {
                        self.fields.entry(key).or_default().add_value(
                            metadata,
                            value,
                            depth + 1,
                            key_budget,
                        )?;
                        *key_budget = key_budget.saturating_sub(self.fields.len() - key_count);
                    }
                }
            }
            Node::Array(elements) => {
                self.array_count += 1;
                for element in elements.iter().take(64) {
                    self.elements.get_or_insert_default().add_value(
                        metadata,
                        element?,
                        depth + 1,
                        key_budget,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn add_scalar(&mut self, scalar: &Scalar<'_>) {
        let mut ty = scalar.ty();
        if let Some((unscaled, scale)) = scalar.as_exact_number() {
            let digits = unscaled.unsigned_abs().checked_ilog10().map_or(0, |log| log as u8 + 1);
            self.max_integer_digits = self.max_integer_digits.max(digits.saturating_sub(scale));
            self.max_scale = self.max_scale.max(scale);
            self.has_decimal |= ty != Type::Long;
            ty = Type::Long;
        }
        match self.scalars.iter_mut().find(|(seen_type, _)| *seen_type == ty) {
            Some((_, count)) => *count += 1,
            None if ty == Type::Unknown => {}
            None => self.scalars.push((ty, 1)),
        }
    }

    fn infer_schema(&self, path_budget: &mut usize) -> ShreddingSchema {
        let most_frequent = self.scalars.iter().max_by_key(|(_, count)| *count);
        let max_count =
            most_frequent.map_or(0, |(_, count)| *count).max(self.object_count).max(self.array_count);
        match (most_frequent, &self.elements) {
            _ if max_count == 0 || *path_budget == 0 => ShreddingSchema::Encoded,
            _ if self.object_count == max_count => self.infer_object_schema(path_budget),
            (_, Some(elements)) if self.array_count == max_count => {
                match elements.infer_schema(path_budget) {
                    ShreddingSchema::Encoded => ShreddingSchema::Encoded,
                    element => ShreddingSchema::Array(Box::new(element)),
                }
            }
            (Some((ty, _)), _) => {
                *path_budget -= 1;
                ShreddingSchema::Scalar(if *ty == Type::Long && self.has_decimal {
                    self.infer_decimal_type()
                } else {
                    ty.clone()
                })
            }
            (None, _) => ShreddingSchema::Encoded,
        }
    }

    fn infer_object_schema(&self, path_budget: &mut usize) -> ShreddingSchema {
        let is_frequent = |(key, field): &(&&str, &Self)| {
            !key.is_empty() && field.value_count * MAX_OBJECTS_PER_KEY >= self.object_count
        };
        let mut frequent_fields: Vec<_> = self.fields.iter().filter(is_frequent).collect();
        // Scalars come first, so that one wide object does not exhaust `path_budget`.
        frequent_fields.sort_by_key(|(key, field)| {
            (field.object_count + field.array_count > 0, usize::MAX - field.value_count, **key)
        });
        // Some engines cannot open a group whose names differ only by case.
        let mut names = HashSet::default();
        let schemas = frequent_fields.into_iter().filter(|(key, _)| names.insert(key.to_lowercase()));
        let schemas = schemas.map(|(key, field)| (key.to_string(), field.infer_schema(path_budget)));
        let fields: BTreeMap<_, _> =
            schemas.filter(|(_, schema)| *schema != ShreddingSchema::Encoded).collect();
        if fields.is_empty() { ShreddingSchema::Encoded } else { ShreddingSchema::Object(fields) }
    }

    /// Uses the maximum precision of the smallest physical type that fits, so that larger values in later rows fit too.
    fn infer_decimal_type(&self) -> Type {
        let scale = self.max_scale.min(38u8.saturating_sub(self.max_integer_digits));
        Type::Decimal { precision: if self.max_integer_digits + scale <= 17 { 18 } else { 38 }, scale }
    }
}
