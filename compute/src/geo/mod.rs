//! Kernels on geometry and geography arrays, stored as WKB: text conversion, bounds, predicates and measures.
//!
//! A geometry is planar regardless of its CRS. A geography has geodesic edges and distances in metres. An operation
//! that is not supported on a geography is an error, never a planar approximation.
//!
//! ```
//! use firn_compute::arrow::array::StringArray;
//! use firn_compute::geo;
//! use firn_compute::spec::{Shape, SpatialRelation, SpatialTest, Type};
//!
//! let geography = Type::Geography(Default::default(), Default::default());
//! let points = geo::from_wkt(&StringArray::from(vec!["POINT (179.9 0)", "POINT (0 0)"]), &geography)?;
//! let near = SpatialTest::new(SpatialRelation::DWithin(30_000.0), Shape::Wkt("POINT (-179.9 0)".into()));
//! assert_eq!(geo::Matcher::new(&near, &geography)?.evaluate(&points)?, vec![true, false].into());
//! # Ok::<(), geo::Error>(())
//! ```

mod bounds;
mod coercion;
mod error;
mod geodesic;
mod geojson;
mod geometry;
mod kernels;
mod lon_lat_box;
mod planar;
mod predicate;
mod prepared;
mod sphere;
mod wkb;
mod wkt;

pub use self::bounds::{Bounds, read_bounding_box};
pub use self::coercion::GeoType;
pub use self::error::{Error, Result};
pub use self::kernels::{
    Axis, area, coordinate, distance, envelopes, from_wkb, from_wkt, points, relate, to_geojson, to_wkt,
};
pub use self::predicate::{Matcher, add_search_boxes};
#[doc(hidden)]
pub use self::wkb::read_envelope;

/// The maximum nesting depth of geometry collections.
const MAX_DEPTH: usize = 32;
