//! Writing Avro's binary encoding.

#[derive(Debug, Default)]
pub(crate) struct Encoder(pub(crate) Vec<u8>);

impl Encoder {
    pub(crate) fn write_long(&mut self, value: impl Into<i64>) {
        let value = value.into();
        let mut zigzag = ((value << 1) ^ (value >> 63)).cast_unsigned();
        while zigzag >= 0x80 {
            self.0.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.0.push(zigzag as u8);
    }

    pub(crate) fn write_boolean(&mut self, value: bool) {
        self.0.push(value.into());
    }

    pub(crate) fn write_bytes(&mut self, value: impl AsRef<[u8]>) {
        self.write_long(value.as_ref().len() as i64);
        self.0.extend_from_slice(value.as_ref());
    }

    /// A union of null and one other type, in that order.
    pub(crate) fn write_optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.write_long(value.is_some());
        if let Some(value) = value {
            write(self, value);
        }
    }

    /// An array or a map.
    pub(crate) fn write_items<T>(
        &mut self,
        items: impl Iterator<Item = T> + Clone,
        write: impl Fn(&mut Self, T),
    ) {
        let count = items.clone().count() as i64;
        if count > 0 {
            self.write_long(count);
            items.for_each(|item| write(self, item));
        }
        self.write_long(0);
    }

    /// An optional array, which is null if it is empty.
    pub(crate) fn write_optional_items<T>(
        &mut self,
        items: impl Iterator<Item = T> + Clone,
        write: impl Fn(&mut Self, T),
    ) {
        self.write_optional(items.clone().next().map(|_| items), |encoder, items| {
            encoder.write_items(items, write)
        });
    }
}
