//! Reads and writes well-known text (WKT). The wkt crate ignores trailing text, and has no nesting limit.

use std::fmt::Write;

use super::geometry::{Dimensions, Geometry, GeometryKind};
use super::{Error, MAX_DEPTH, Result};

const DIMENSION_TAGS: [(&str, Dimensions); 3] = [
    ("ZM", Dimensions { z: true, m: true }),
    ("Z", Dimensions { z: true, m: false }),
    ("M", Dimensions { z: false, m: true }),
];

/// Parses ISO WKT, or PostGIS extended WKT, which may start with an SRID and omit the Z and M tags.
pub(super) fn read(text: &str) -> Result<(Geometry, Option<u32>)> {
    let mut parser = WktParser { remaining: text.trim_start(), dimensions: None };
    parser.parse_document().map_err(|expected| {
        let position = text[..text.len() - parser.remaining.len()].chars().count() + 1;
        let text = crate::variant::excerpt(text);
        Error::invalid_geometry(format!(
            "cannot read {text:?} as WKT: expected {expected} at character {position}"
        ))
    })
}

struct WktParser<'a> {
    remaining: &'a str,
    /// The dimensions of the geometry, once a tag or the first vertex has determined them.
    dimensions: Option<Dimensions>,
}

/// The error describes the expected token.
type ParseResult<T> = Result<T, &'static str>;

impl WktParser<'_> {
    fn parse_document(&mut self) -> ParseResult<(Geometry, Option<u32>)> {
        let mut srid = None;
        if self.consume("SRID=") {
            let (number, remaining) = self.remaining.split_once(';').ok_or("a number and `;`")?;
            srid = Some(number.trim().parse().map_err(|_| "a number and `;`")?);
            self.remaining = remaining.trim_start();
        }
        let geometry = self.parse_tagged_geometry(0)?;
        if self.remaining.is_empty() { Ok((geometry, srid)) } else { Err("the end") }
    }

    fn consume(&mut self, token: &str) -> bool {
        let is_next =
            self.remaining.get(..token.len()).is_some_and(|start| start.eq_ignore_ascii_case(token));
        if is_next {
            self.remaining = self.remaining[token.len()..].trim_start();
        }
        is_next
    }

    fn parse_tagged_geometry(&mut self, depth: usize) -> ParseResult<Geometry> {
        if depth > MAX_DEPTH {
            return Err("no more than 32 nested collections");
        }
        let kind = GeometryKind::ALL.into_iter().find(|kind| self.consume(kind.name()));
        let kind = kind.ok_or("a geometry such as POINT (30 10)")?;
        let tag =
            DIMENSION_TAGS.into_iter().find(|(tag, _)| self.consume(tag)).map(|(_, dimensions)| dimensions);
        if self.dimensions.zip(tag).is_some_and(|(outer, inner)| outer != inner) {
            return Err("the same dimensions in every part");
        }
        self.dimensions = self.dimensions.or(tag);
        let mut geometry = self.parse_body(kind, depth)?;
        if depth == 0 {
            set_dimensions(&mut geometry, self.dimensions.unwrap_or_default());
        }
        Ok(geometry)
    }

    fn parse_body(&mut self, kind: GeometryKind, depth: usize) -> ParseResult<Geometry> {
        let mut geometry = Geometry::empty(kind, Dimensions::default());
        if self.consume("EMPTY") {
            return Ok(geometry);
        }
        if !self.consume("(") {
            return Err("`(` or EMPTY");
        }
        loop {
            match (kind, kind.part_kind()) {
                (GeometryKind::Point | GeometryKind::LineString, _) => {
                    self.parse_vertex(&mut geometry.coordinates)?
                }
                (GeometryKind::MultiPoint, _) if !self.remaining.starts_with(['(', 'E', 'e']) => {
                    let mut point = Geometry::from_xy(GeometryKind::Point, Vec::new());
                    self.parse_vertex(&mut point.coordinates)?;
                    geometry.parts.push(point);
                }
                (_, Some(part)) => geometry.parts.push(self.parse_body(part, depth)?),
                (_, None) => geometry.parts.push(self.parse_tagged_geometry(depth + 1)?),
            }
            if kind == GeometryKind::Point || !self.consume(",") {
                return if self.consume(")") { Ok(geometry) } else { Err("`)`") };
            }
        }
    }

    fn parse_vertex(&mut self, coordinates: &mut Vec<f64>) -> ParseResult<()> {
        let expected = self.dimensions.map(Dimensions::count);
        let mut count = 0;
        while count < expected.unwrap_or(2)
            || (expected.is_none() && count < 4 && !self.remaining.starts_with([',', ')']))
        {
            let end = self.remaining.find(|c: char| c.is_whitespace() || matches!(c, ',' | '(' | ')'));
            let (number, remaining) = self.remaining.split_at(end.unwrap_or(self.remaining.len()));
            coordinates
                .push(number.parse().ok().filter(|value: &f64| !value.is_infinite()).ok_or("a number")?);
            self.remaining = remaining.trim_start();
            count += 1;
        }
        self.dimensions.get_or_insert(Dimensions { z: count > 2, m: count > 3 });
        Ok(())
    }
}

fn set_dimensions(geometry: &mut Geometry, dimensions: Dimensions) {
    geometry.dimensions = dimensions;
    geometry.parts.iter_mut().for_each(|part| set_dimensions(part, dimensions));
}

/// Appends `geometry` as ISO WKT, with the shortest round-trip representation of each number.
pub(super) fn write(geometry: &Geometry, output: &mut String) {
    output.extend(geometry.kind.name().chars().map(|letter| letter.to_ascii_uppercase()));
    if let Some((tag, _)) = DIMENSION_TAGS.iter().find(|(_, dimensions)| *dimensions == geometry.dimensions) {
        output.extend([" ", tag]);
    }
    output.push(' ');
    write_body(geometry, output);
}

fn write_body(geometry: &Geometry, output: &mut String) {
    if geometry.coordinates.is_empty() && geometry.parts.is_empty() {
        return output.push_str("EMPTY");
    }
    for (index, vertex) in geometry.vertices().enumerate() {
        for (axis, number) in vertex.iter().enumerate() {
            output.push_str(if axis > 0 {
                " "
            } else if index > 0 {
                ", "
            } else {
                "("
            });
            write_number(*number, output);
        }
    }
    for (index, part) in geometry.parts.iter().enumerate() {
        output.push_str(if index > 0 { ", " } else { "(" });
        if geometry.kind == GeometryKind::GeometryCollection {
            write(part, output)
        } else {
            write_body(part, output)
        }
    }
    output.push(')');
}

pub(super) fn write_number(number: f64, output: &mut String) {
    let _ = write!(output, "{number:?}");
    if output.ends_with(".0") {
        output.truncate(output.len() - 2);
    }
}
