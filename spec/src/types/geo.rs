//! The parameters of the geometry and geography types.

use std::sync::Arc;

/// A coordinate reference system. Equality ignores case.
#[derive(Debug, Clone)]
pub struct Crs(Arc<str>);

impl Crs {
    /// The system of this name, such as `EPSG:3857`.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// The name in its original case.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `OGC:CRS84`: longitude and latitude on WGS 84.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The system that an SRID stands for in SQL and in extended WKB.
    pub fn from_srid(srid: u32) -> Self {
        if srid == 4326 { Self::default() } else { Self::new(&format!("EPSG:{srid}")) }
    }

    /// Whether both name one system. Coordinates are always X then Y, so `EPSG:4326` is the default by another name.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let canonical = |crs: &Self| match crs.as_str().to_ascii_uppercase() {
            name if name == "OGC:CRS84" => "EPSG:4326".into(),
            name => name.replace("SRID:", "EPSG:"),
        };
        canonical(self) == canonical(other)
    }
}

impl Default for Crs {
    fn default() -> Self {
        Self::new("OGC:CRS84")
    }
}

impl PartialEq for Crs {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

/// The edge interpolation algorithm of a geography.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum EdgeAlgorithm {
    /// A great circle on a sphere.
    #[default]
    Spherical,
    /// A geodesic on the ellipsoid, by Vincenty's formulae.
    Vincenty,
    /// A geodesic on the ellipsoid, by Thomas's formulae.
    Thomas,
    /// A geodesic on the ellipsoid, by Andoyer's formulae.
    Andoyer,
    /// A geodesic on the ellipsoid, by Karney's algorithms.
    Karney,
}
