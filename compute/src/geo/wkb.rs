//! Reads and writes well-known binary (WKB). The wkb crate misreads curves as other types, and panics on some corrupt
//! collections.

use firn_spec::GeoBox;

use super::geometry::{Dimensions, Geometry, GeometryKind};
use super::{Error, MAX_DEPTH, Result};

/// The header of a little-endian XY point.
const POINT_HEADER: [u8; 5] = [1, 1, 0, 0, 0];
const EXTENDED_Z: u32 = 1 << 31;
const EXTENDED_M: u32 = 1 << 30;
const EXTENDED_SRID: u32 = 1 << 29;

/// The fast path for the most common value: returns X and Y of a little-endian XY point with finite coordinates.
#[inline]
pub(super) fn read_point(bytes: &[u8]) -> Option<[f64; 2]> {
    let ([x, y], []) = bytes.strip_prefix(&POINT_HEADER)?.as_chunks() else { return None };
    Some([*x, *y].map(f64::from_le_bytes)).filter(|point| point.iter().all(|value| value.is_finite()))
}

/// Reads back the box of a polygon that [`envelopes`](super::envelopes) built.
pub fn read_envelope(bytes: &[u8]) -> Option<GeoBox> {
    match *read(bytes).ok()?.parts.first()?.coordinates {
        [xmin, ymin, _, _, xmax, ymax, _, _, _, _] => Some(GeoBox { xmin, ymin, xmax, ymax }),
        _ => None,
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<Geometry> {
    read_with_srid(bytes).map(|(geometry, _)| geometry)
}

/// Reads ISO WKB, or PostGIS extended WKB with its optional SRID.
pub(super) fn read_with_srid(bytes: &[u8]) -> Result<(Geometry, Option<u32>)> {
    let mut reader = WkbReader { remaining: bytes, is_big_endian: false, srid: None };
    let invalid_wkb_error = |reason| Error::invalid_geometry(format!("invalid WKB: {reason}"));
    let geometry = reader.read_geometry(0).map_err(invalid_wkb_error)?;
    if !reader.remaining.is_empty() {
        return Err(invalid_wkb_error("trailing bytes after the geometry"));
    }
    Ok((geometry, reader.srid))
}

struct WkbReader<'a> {
    remaining: &'a [u8],
    is_big_endian: bool,
    srid: Option<u32>,
}

type ParseResult<T> = Result<T, &'static str>;

impl WkbReader<'_> {
    /// Reads the bytes of the next number, and returns them in little-endian order.
    fn read_bytes<const N: usize>(&mut self) -> ParseResult<[u8; N]> {
        let (bytes, remaining) = self.remaining.split_first_chunk().ok_or("the value is truncated")?;
        let mut bytes = *bytes;
        if self.is_big_endian {
            bytes.reverse();
        }
        self.remaining = remaining;
        Ok(bytes)
    }

    fn read_u32(&mut self) -> ParseResult<u32> {
        self.read_bytes().map(u32::from_le_bytes)
    }

    fn read_geometry(&mut self, depth: usize) -> ParseResult<Geometry> {
        self.is_big_endian = match self.read_bytes()? {
            _ if depth > MAX_DEPTH => return Err("collections nest deeper than the limit of 32"),
            [order @ (0 | 1)] => order == 0,
            _ => return Err("expected a byte order of 0 or 1"),
        };
        let type_code = self.read_u32()?;
        if type_code & EXTENDED_SRID != 0 {
            self.srid = Some(self.read_u32()?);
        }
        let iso_code = type_code & !(EXTENDED_Z | EXTENDED_M | EXTENDED_SRID);
        let kind =
            GeometryKind::ALL.into_iter().find(|kind| *kind as u32 == iso_code % 1000 && iso_code < 4000);
        let kind = kind.ok_or(
            "unsupported type code, expected a point, line string, polygon or a collection of those",
        )?;
        let z = type_code & EXTENDED_Z != 0 || (iso_code / 1000) & 1 != 0;
        let m = type_code & EXTENDED_M != 0 || iso_code >= 2000;
        self.read_body(Geometry::empty(kind, Dimensions { z, m }), depth)
    }

    fn read_body(&mut self, mut geometry: Geometry, depth: usize) -> ParseResult<Geometry> {
        let Geometry { kind, dimensions, .. } = geometry;
        let count = if kind == GeometryKind::Point { 1 } else { self.read_u32()? as usize };
        if matches!(kind, GeometryKind::Point | GeometryKind::LineString) {
            let coordinate_count = count.saturating_mul(dimensions.count());
            geometry.coordinates.reserve(coordinate_count.min(self.remaining.len() / 8));
            for _ in 0..coordinate_count {
                geometry.coordinates.push(f64::from_le_bytes(self.read_bytes()?));
            }
            if kind == GeometryKind::Point && geometry.coordinates.iter().all(|value| value.is_nan()) {
                geometry.coordinates.clear();
            }
            return Ok(geometry);
        }
        for _ in 0..count {
            let part = match kind {
                GeometryKind::Polygon => {
                    self.read_body(Geometry::empty(GeometryKind::LineString, dimensions), depth)?
                }
                _ => self.read_geometry(depth + 1)?,
            };
            if kind.part_kind().is_some_and(|expected| expected != part.kind || dimensions != part.dimensions)
            {
                return Err("a member's type or dimensions differ from those of its collection");
            }
            geometry.parts.push(part);
        }
        Ok(geometry)
    }
}

/// Appends `geometry` as little-endian ISO WKB.
pub(super) fn write(geometry: &Geometry, output: &mut Vec<u8>) {
    output.push(1);
    output.extend(geometry.type_code().to_le_bytes());
    write_body(geometry, output);
}

fn write_body(geometry: &Geometry, output: &mut Vec<u8>) {
    match geometry.kind {
        GeometryKind::Point if geometry.coordinates.is_empty() => {
            (0..geometry.dimensions.count()).for_each(|_| output.extend(f64::NAN.to_le_bytes()));
        }
        GeometryKind::Point => {}
        _ => output.extend(((geometry.vertices().len() + geometry.parts.len()) as u32).to_le_bytes()),
    }
    geometry.coordinates.iter().for_each(|number| output.extend(number.to_le_bytes()));
    for part in &geometry.parts {
        if geometry.kind == GeometryKind::Polygon { write_body(part, output) } else { write(part, output) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geo::wkt;

    /// Encodes a little-endian header, element counts and coordinates.
    fn encode(type_code: u32, counts: &[u32], coordinates: &[f64]) -> Vec<u8> {
        let mut bytes = vec![1];
        bytes.extend([type_code].iter().chain(counts).flat_map(|number| number.to_le_bytes()));
        bytes.extend(coordinates.iter().flat_map(|number| number.to_le_bytes()));
        bytes
    }

    /// The type codes are those of Geospatial.md: 1 to 7, plus 1000 for Z, 2000 for M and 3000 for both.
    fn create_examples() -> [(Vec<u8>, &'static str); 7] {
        let point = encode(1, &[], &[1.0, 2.0]);
        [
            (encode(1001, &[], &[1.0, 2.0, 3.0]), "POINT Z (1 2 3)"),
            (encode(2001, &[], &[1.0, 2.0, 3.0]), "POINT M (1 2 3)"),
            (encode(3001, &[], &[f64::NAN; 4]), "POINT ZM EMPTY"),
            (encode(2, &[2], &[1.0, 2.0, 3.0, 4.0]), "LINESTRING (1 2, 3 4)"),
            (encode(3, &[1, 4], &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0]), "POLYGON ((0 0, 1 0, 0 1, 0 0))"),
            ([encode(4, &[1], &[]), point.clone()].concat(), "MULTIPOINT ((1 2))"),
            ([encode(7, &[1], &[]), point].concat(), "GEOMETRYCOLLECTION (POINT (1 2))"),
        ]
    }

    #[test]
    fn iso_wkb_round_trips() {
        for (bytes, text) in create_examples() {
            let geometry = read(&bytes).unwrap();
            assert_eq!(geometry, wkt::read(text).unwrap().0);
            let mut written = Vec::new();
            write(&geometry, &mut written);
            assert_eq!(written, bytes, "{text}");
        }
    }

    #[test]
    fn each_member_has_its_own_byte_order() {
        let bytes = [vec![0, 0, 0, 0, 4, 0, 0, 0, 1], encode(1, &[], &[1.0, 2.0])].concat();
        assert_eq!(read(&bytes).unwrap().parts[0].coordinates, [1.0, 2.0]);
    }

    #[test]
    fn truncated_values_are_rejected() {
        for (bytes, text) in create_examples() {
            for length in 0..bytes.len() {
                assert!(read(&bytes[..length]).is_err(), "{text}, length {length}");
            }
        }
    }

    #[test]
    fn malformed_values_are_rejected() {
        for (bytes, expected) in [
            (vec![2, 1, 0, 0, 0], "byte order"),
            (encode(8, &[0], &[]), "type code"),
            (encode(4001, &[], &[1.0, 2.0]), "type code"),
            (encode(1, &[], &[1.0, 2.0, 3.0]), "trailing bytes"),
            (encode(2, &[u32::MAX], &[1.0, 2.0]), "truncated"),
            ([encode(4, &[1], &[]), encode(2, &[0], &[])].concat(), "differ"),
            (encode(7, &[1], &[]).repeat(40), "limit of 32"),
        ] {
            let error = read(&bytes).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
