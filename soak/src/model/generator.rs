//! Generates random fields and values, biased towards edge cases.

use serde_json::json;

use super::schema::{FieldType, ModelField, ModelFieldId, is_same_name};
use super::value::{Float, NANOS_PER_DAY, NANOS_PER_SECOND, Record, Value};

/// The list is short so that names are often reused.
const NAMES: [&str; 14] =
    ["a", "b", "c", "d", "e", "A", "pos", "file_path", "value", "select", "x.y", "größe m", "it's", "1\"st"];

pub(super) struct Generator {
    rng: fastrand::Rng,
    last_field_id: ModelFieldId,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), last_field_id: super::schema::ROW_KEY }
    }

    pub(super) fn one_in(&mut self, denominator: usize) -> bool {
        self.index_below(denominator) == 0
    }

    pub(super) fn index_below(&mut self, limit: usize) -> usize {
        self.rng.u64(..limit as u64) as usize
    }

    pub(super) fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.index_below(choices.len())].clone()
    }

    pub(super) fn choose_from<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<_> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| choices.swap_remove(self.index_below(choices.len())))
    }

    pub(super) fn generate_name(&mut self) -> &'static str {
        self.choose(&NAMES)
    }

    /// Generates `count` fields with distinct names. The first is never of type `unknown`, which Parquet cannot
    /// store.
    pub(super) fn generate_fields(&mut self, count: usize, is_v3: bool, depth: usize) -> Vec<ModelField> {
        let mut fields: Vec<ModelField> = Vec::new();
        while fields.len() < count {
            let name = self.generate_name();
            let mut field = self.generate_field(name, is_v3, depth);
            field.required = field.field_type != FieldType::Unknown && self.one_in(6);
            let is_duplicate = fields.iter().any(|other| is_same_name(&other.name, name));
            if !is_duplicate && (field.field_type != FieldType::Unknown || !fields.is_empty()) {
                fields.push(field);
            }
        }
        fields
    }

    /// Generates an optional field with up to `depth` levels of nesting.
    pub(super) fn generate_field(&mut self, name: &str, is_v3: bool, depth: usize) -> ModelField {
        let nested = [FieldType::Struct, FieldType::Struct, FieldType::List, FieldType::Map];
        let field_type = if depth > 0 && self.one_in(3) {
            self.choose(&nested)
        } else {
            self.generate_primitive_type(is_v3)
        };
        self.generate_field_of_type(name, field_type, is_v3, depth)
    }

    fn generate_field_of_type(
        &mut self,
        name: &str,
        field_type: FieldType,
        is_v3: bool,
        depth: usize,
    ) -> ModelField {
        self.last_field_id += 1;
        let id = self.last_field_id;
        let generate_child =
            |generator: &mut Self, name| match generator.generate_field(name, is_v3, depth - 1) {
                field if field.field_type != FieldType::Unknown && !generator.one_in(3) => field,
                _ => generator.generate_field_of_type(name, FieldType::Struct, is_v3, 1),
            };
        let children = match field_type {
            FieldType::Struct => {
                let count = 1 + self.index_below(3);
                self.generate_fields(count, is_v3, depth - 1)
            }
            FieldType::List => vec![generate_child(self, "element")],
            FieldType::Map => {
                let key = Some(self.generate_primitive_type(is_v3))
                    .filter(|field_type| field_type.is_ordered() && !field_type.is_floating_point());
                let key = self.generate_field_of_type("key", key.unwrap_or(FieldType::String), is_v3, 0);
                vec![ModelField { required: true, ..key }, generate_child(self, "value")]
            }
            _ => Vec::new(),
        };
        ModelField { children, ..ModelField::new(id, name, field_type) }
    }

    pub(super) fn generate_primitive_type(&mut self, is_v3: bool) -> FieldType {
        let (precision, scale) = self.choose(&[(1, 0), (4, 4), (9, 2), (10, 2), (18, 6), (19, 0), (38, 10)]);
        let has_zone = self.one_in(2);
        let nanos = is_v3 && self.one_in(2);
        let fits_nanos = self.one_in(2);
        let decimal = FieldType::Decimal { precision, scale };
        let date = FieldType::Date { fits_nanos };
        let promotable = [
            FieldType::Int,
            FieldType::Float,
            decimal,
            date,
            FieldType::String,
            FieldType::Timestamp { has_zone, nanos },
        ];
        let others = [
            FieldType::Boolean,
            FieldType::Long,
            FieldType::Double,
            FieldType::Time,
            FieldType::Uuid,
            FieldType::Fixed(3),
            FieldType::Binary,
        ];
        match self.index_below(if is_v3 { 8 } else { 6 }) {
            0..4 => self.choose(&promotable),
            4..6 => self.choose(&others),
            _ => self.choose(&[
                FieldType::Variant,
                FieldType::Variant,
                FieldType::Geometry,
                FieldType::Geography,
                FieldType::Unknown,
            ]),
        }
    }

    /// Generates a record that randomly omits fields that are optional or have a write default, but never the first
    /// field.
    pub(super) fn generate_record(&mut self, fields: &[ModelField]) -> Record {
        let mut record = Record::new();
        for field in fields {
            let is_needed = record.is_empty() || (field.required && field.write_default == Value::Null);
            if is_needed || !self.one_in(6) {
                record.insert(field.id, self.generate_value(field));
            }
        }
        record
    }

    pub(super) fn generate_value(&mut self, field: &ModelField) -> Value {
        match field.field_type {
            _ if !field.required && self.one_in(5) => Value::Null,
            FieldType::Struct => Value::Nested(vec![self.generate_record(&field.children)]),
            FieldType::List | FieldType::Map => {
                let mut records = Vec::<Record>::new();
                let first = field.children[0].id;
                for _ in 0..self.index_below(4) {
                    let record: Record =
                        field.children.iter().map(|part| (part.id, self.generate_value(part))).collect();
                    if field.field_type == FieldType::List
                        || records.iter().all(|other| other[&first] != record[&first])
                    {
                        records.push(record);
                    }
                }
                Value::Nested(records)
            }
            field_type => self.generate_scalar(field_type),
        }
    }

    pub(super) fn generate_scalar(&mut self, field_type: FieldType) -> Value {
        match field_type {
            FieldType::Boolean => Value::Boolean(self.one_in(2)),
            FieldType::Int => Value::Number(self.generate_integer(i32::MIN.into(), i32::MAX.into())),
            FieldType::Long => Value::Number(self.generate_integer(i64::MIN.into(), i64::MAX.into())),
            FieldType::Decimal { precision, .. } => {
                let max = 10i128.pow(precision.into()) - 1;
                Value::Number(self.generate_integer(-max, max))
            }
            FieldType::Float | FieldType::Double => Value::Float(Float(self.generate_float(field_type))),
            FieldType::Date { fits_nanos } => {
                Value::Instant(self.generate_instant(fits_nanos) / NANOS_PER_DAY * NANOS_PER_DAY)
            }
            FieldType::Time => {
                Value::Instant(self.generate_instant(true).rem_euclid(NANOS_PER_DAY) / 1_000 * 1_000)
            }
            FieldType::Timestamp { nanos: true, .. } => Value::Instant(self.generate_instant(true)),
            FieldType::Timestamp { .. } => {
                Value::Instant(self.generate_instant(false).div_euclid(1_000) * 1_000)
            }
            FieldType::String => Value::Text(self.generate_text()),
            FieldType::Uuid => Value::Bytes(self.generate_bytes(16)),
            FieldType::Fixed(length) => Value::Bytes(self.generate_bytes(length.into())),
            FieldType::Binary => {
                let length = self.choose(&[0, 1, 2, 16, 17, 70]);
                Value::Bytes(self.generate_bytes(length))
            }
            FieldType::Variant => Value::Variant(self.generate_json(2)),
            FieldType::Geometry | FieldType::Geography => Value::Geometry(self.generate_geometry(field_type)),
            FieldType::Unknown | FieldType::Struct | FieldType::List | FieldType::Map => Value::Null,
        }
    }

    fn generate_integer(&mut self, min: i128, max: i128) -> i128 {
        let edge_values = [min, min + 1, max, -128, 127, 128, -129, 1 << 31, 1 << 40, (1 << 53) + 1];
        match self.index_below(5) {
            0..3 => self.rng.i128(-3..12),
            3 => self.choose(&edge_values),
            _ => self.rng.i128(min..=max),
        }
        .clamp(min, max)
    }

    fn generate_float(&mut self, field_type: FieldType) -> f64 {
        let special_floats =
            [0.0, -0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 1e-45, 0.1];
        match self.index_below(6) {
            0..3 => self.choose(&special_floats).into(),
            3 if field_type == FieldType::Double => {
                self.choose(&[0.1, f64::MAX, f64::MIN, 5e-324, 16_777_217.0])
            }
            _ => f64::from(self.rng.i8(-4..5)) / 2.0,
        }
    }

    /// Returns nanoseconds since the epoch in the years 1 to 9999 or, if `fits_nanos`, in the range of
    /// `timestamp_ns`.
    fn generate_instant(&mut self, fits_nanos: bool) -> i128 {
        let (first, last) = if fits_nanos {
            (i64::MIN.into(), i64::MAX.into())
        } else {
            (-719_162 * NANOS_PER_DAY, 2_932_897 * NANOS_PER_DAY - 1)
        };
        let boundary = self.choose(&[0, 0, -1, 1, -31, 31, -365, 365, 19_782]) * NANOS_PER_DAY;
        match self.index_below(6) {
            0 => self.choose(&[first, last]),
            1 => self.rng.i128(first..=last),
            _ => {
                boundary
                    + self.choose(&[
                        0,
                        0,
                        -1,
                        1,
                        -1_000,
                        1_000,
                        -NANOS_PER_SECOND,
                        -3_600 * NANOS_PER_SECOND,
                        3_600 * NANOS_PER_SECOND,
                    ])
            }
        }
    }

    pub(super) fn generate_text(&mut self) -> String {
        let short =
            ["", " ", "a", "ab", "abc", "abd", "b", "null", "12", "é", "\u{ffff}", "😀", "'\\", "../%20#_"];
        let (prefix, repeat_count) = match self.index_below(4) {
            0 => {
                (self.choose(&["a", "é", "\u{7f}", "\u{d7ff}", "\u{10ffff}"]), self.choose(&[15, 16, 17, 90]))
            }
            _ => ("", 0),
        };
        prefix.repeat(repeat_count) + self.choose(&short)
    }

    fn generate_bytes(&mut self, length: usize) -> Vec<u8> {
        let edge_values = [0x00, 0x01, 0x7f, 0x80, 0xff];
        let mut bytes = vec![self.choose(&edge_values); length];
        if let Some(last) = bytes.last_mut().filter(|_| self.one_in(2)) {
            *last = self.choose(&edge_values);
        }
        bytes
    }

    /// Generates mostly objects with an integer `a` and a string `b`, so that the writer shreds those fields.
    fn generate_json(&mut self, depth: usize) -> serde_json::Value {
        let generate_integer =
            |generator: &mut Self| json!(generator.generate_integer(i64::MIN.into(), i64::MAX.into()) as i64);
        match self.index_below(if depth == 2 { 24 } else { 6 + depth * 2 }) {
            0 => json!(null),
            1 => json!(self.one_in(2)),
            2 => json!(self.choose(&[1.5, -0.25, 1.5e-300])),
            3 => json!(self.generate_text()),
            4 | 5 => generate_integer(self),
            6 => (0..self.index_below(3)).map(|_| self.generate_json(depth - 1)).collect(),
            _ => {
                let common_members = [
                    ("a", generate_integer(self)),
                    ("b", json!(self.generate_text())),
                    ("c", self.generate_json(depth - 1)),
                ];
                let member = |(key, value)| match self.index_below(8) {
                    0 => None,
                    1 => Some((key, self.generate_json(depth - 1))),
                    _ => Some((key, value)),
                };
                common_members.into_iter().filter_map(member).collect()
            }
        }
    }

    /// A geography is a point or a meridian segment, whose geodesic edge is also a straight line in longitude and
    /// latitude.
    fn generate_geometry(&mut self, field_type: FieldType) -> Vec<[f64; 2]> {
        let [x, y] = self.generate_point();
        match self.index_below(6) {
            0 => vec![],
            1 => vec![[x, y], [x, y + 9.0]],
            2 if field_type == FieldType::Geometry => {
                vec![[x, y], [x + 9.0, y], [x + 9.0, y + 9.0], [x, y + 9.0], [x, y]]
            }
            _ => vec![[x, y]],
        }
    }

    pub(super) fn generate_point(&mut self) -> [f64; 2] {
        [
            self.choose(&[-179.0, -170.0, -5.0, 0.0, 5.0, 170.0, 179.0]),
            self.choose(&[-80.0, -5.0, 0.0, 5.0, 80.0]),
        ]
    }
}
