//! The subset of Avro that manifests need.
//!
//! General Avro libraries resolve fields by name and materialize every value. Manifests are resolved by field ID, and
//! mostly consist of column metrics that a scan skips.

mod codec;
mod container;
mod decode;
mod encode;
mod schema;

pub(crate) use self::container::{ContainerReader, ContainerWriter};
pub(crate) use self::decode::Decoder;
pub(crate) use self::encode::Encoder;
pub(crate) use self::schema::{AvroField, AvroSchema, sanitize_name};

/// An Avro decoding error. It is a thin pointer, which keeps the result of every decoder call small.
#[derive(Debug, Clone, Copy)]
pub(crate) struct AvroError(pub(crate) &'static &'static str);

impl AvroError {
    pub(crate) fn into_error(self, file_kind: &'static str) -> crate::Error {
        crate::Error::corrupt(file_kind, self.0)
    }
}

pub(crate) type DecodeResult<T> = Result<T, AvroError>;
