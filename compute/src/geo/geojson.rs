//! Writes GeoJSON geometry objects.

use super::geometry::{Geometry, GeometryKind};
use super::wkt::write_number;

/// Appends `geometry` as GeoJSON, which cannot represent M coordinates.
pub(super) fn write(geometry: &Geometry, output: &mut String) {
    let member = if geometry.kind == GeometryKind::GeometryCollection { "geometries" } else { "coordinates" };
    output.extend([r#"{"type":""#, geometry.kind.name(), r#"",""#, member, r#"":"#]);
    write_coordinates(geometry, output);
    output.push('}');
}

fn write_coordinates(geometry: &Geometry, output: &mut String) {
    let write_position = |vertex: &[f64], output: &mut String| {
        write_list(&vertex[..2 + usize::from(geometry.dimensions.z)], output, |number, output| {
            if number.is_finite() { write_number(*number, output) } else { output.push_str("null") }
        });
    };
    match geometry.kind {
        GeometryKind::Point if !geometry.coordinates.is_empty() => {
            write_position(&geometry.coordinates, output)
        }
        GeometryKind::Point | GeometryKind::LineString => {
            write_list(geometry.vertices(), output, write_position)
        }
        GeometryKind::GeometryCollection => write_list(&geometry.parts, output, write),
        _ => write_list(&geometry.parts, output, write_coordinates),
    }
}

fn write_list<T>(
    items: impl IntoIterator<Item = T>,
    output: &mut String,
    write_item: impl Fn(T, &mut String),
) {
    output.push('[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            output.push(',');
        }
        write_item(item, output);
    }
    output.push(']');
}
