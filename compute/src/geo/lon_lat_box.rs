//! Longitude/latitude boxes. Their northern and southern sides are parallels, not great circles.

use firn_spec::GeoBox;

use super::geodesic::{GeodesicGeometry, SphericalPart};
use super::sphere::{Arc, TOUCH_TOLERANCE, Vector};

/// A lower bound of the length of one degree of latitude.
const MIN_METRES_PER_DEGREE: f64 = 110_500.0;

fn spans_all_longitudes(bbox: &GeoBox) -> bool {
    bbox.xmin == -180.0 && bbox.xmax == 180.0
}

fn contains_longitude(bbox: &GeoBox, longitude: f64) -> bool {
    let contains = |x| {
        if bbox.xmin <= bbox.xmax {
            bbox.xmin <= x && x <= bbox.xmax
        } else {
            bbox.xmin <= x || x <= bbox.xmax
        }
    };
    contains(longitude) || (longitude.abs() == 180.0 && contains(-longitude))
}

/// Whether the position is in the interior or on the boundary of `bbox`.
pub(super) fn covers(bbox: &GeoBox, [longitude, latitude]: [f64; 2]) -> bool {
    bbox.ymin <= latitude
        && latitude <= bbox.ymax
        && (latitude.abs() == 90.0 || contains_longitude(bbox, longitude))
}

/// Whether the position is in the interior of `bbox`.
pub(super) fn contains_in_interior(bbox: &GeoBox, position @ [longitude, latitude]: [f64; 2]) -> bool {
    let is_on_meridian = |side: f64| (side - longitude) % 360.0 == 0.0 || latitude.abs() == 90.0;
    let is_on_parallel = |side: f64| side == latitude && side.abs() < 90.0;
    covers(bbox, position)
        && !(is_on_parallel(bbox.ymin) || is_on_parallel(bbox.ymax))
        && (spans_all_longitudes(bbox) || !(is_on_meridian(bbox.xmin) || is_on_meridian(bbox.xmax)))
}

pub(super) fn intersects(bbox: &GeoBox, geometry: &GeodesicGeometry) -> bool {
    let middle = bbox.ymin.midpoint(bbox.ymax);
    // Split each meridian side in two, because an arc from pole to pole is undefined.
    let side = |x| {
        [bbox.ymin, bbox.ymax]
            .map(|y| Arc::new(Vector::from_lon_lat([x, y]), Vector::from_lon_lat([x, middle])))
    };
    let sides = [side(bbox.xmin), side(bbox.xmax)];
    let crosses = |arc: &Arc| {
        sides.iter().flatten().flatten().any(|side| side.distance_to_arc(arc) <= TOUCH_TOLERANCE)
            || [bbox.ymin, bbox.ymax]
                .into_iter()
                .flat_map(|y| arc.find_parallel_crossings(y))
                .any(|x| contains_longitude(bbox, x))
    };
    let intersects_part = |part: &SphericalPart| {
        part.arcs().any(crosses) || part.encloses(Vector::from_lon_lat([bbox.xmin, bbox.ymin]))
    };
    !geometry.geometry.all_vertices(&mut |vertex| !covers(bbox, [vertex[0], vertex[1]]))
        || geometry.parts.iter().any(intersects_part)
}

/// Whether the box `inner` lies in `outer`, boundary included.
pub(super) fn covers_box(outer: &GeoBox, inner: &GeoBox) -> bool {
    let width = |bbox: &GeoBox| bbox.xmax - bbox.xmin + if bbox.xmin > bbox.xmax { 360.0 } else { 0.0 };
    let covers_longitudes = spans_all_longitudes(outer)
        || (inner.xmin - outer.xmin).rem_euclid(360.0) + width(inner) <= width(outer) + 1e-12;
    covers_longitudes && outer.ymin <= inner.ymin && inner.ymax <= outer.ymax
}

/// Returns a box that covers every point within `metres` of `bbox`. A margin covers rounding, both longitudes of the
/// antimeridian, and every longitude of a pole.
pub(super) fn expand(bbox: &GeoBox, metres: f64) -> GeoBox {
    let latitude_margin = metres.max(0.0) / MIN_METRES_PER_DEGREE + 1e-8;
    let ymin = (bbox.ymin - latitude_margin).max(-90.0);
    let ymax = (bbox.ymax + latitude_margin).min(90.0);
    let longitude_margin = latitude_margin / ymin.abs().max(ymax.abs()).to_radians().cos();
    let width = bbox.xmax - bbox.xmin + if bbox.xmin > bbox.xmax { 360.0 } else { 0.0 };
    if width + 2.0 * longitude_margin >= 360.0 {
        return GeoBox { xmin: -180.0, ymin, xmax: 180.0, ymax };
    }
    let wrap = |x: f64| if x.abs() > 180.0 { x - 360.0f64.copysign(x) } else { x };
    GeoBox { xmin: wrap(bbox.xmin - longitude_margin), ymin, xmax: wrap(bbox.xmax + longitude_margin), ymax }
}
