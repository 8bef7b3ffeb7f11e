//! Points and great-circle arcs on the unit sphere. Distances are in radians.

use std::f64::consts::TAU;
use std::ops::{Add, Mul, Sub};

/// Points closer than this angle touch. It is about 0.01 mm on the Earth.
pub(super) const TOUCH_TOLERANCE: f64 = 2e-12;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Vector(pub(super) [f64; 3]);

impl Vector {
    pub(super) fn from_lon_lat([longitude, latitude]: [f64; 2]) -> Self {
        let (sin_x, cos_x) = longitude.to_radians().sin_cos();
        let (sin_y, cos_y) = latitude.to_radians().sin_cos();
        Self([cos_y * cos_x, cos_y * sin_x, sin_y])
    }

    pub(super) fn position(self) -> [f64; 2] {
        let [x, y, z] = self.0;
        [y.atan2(x).to_degrees(), z.atan2(x.hypot(y)).to_degrees()]
    }

    pub(super) fn dot(self, Self(b): Self) -> f64 {
        self.0[0] * b[0] + self.0[1] * b[1] + self.0[2] * b[2]
    }

    pub(super) fn cross(self, Self(b): Self) -> Self {
        let a = self.0;
        Self([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
    }

    pub(super) fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    pub(super) fn unit(self) -> Option<Self> {
        let length = self.length();
        (length > 1e-15).then(|| self * length.recip())
    }

    pub(super) fn angle_to(self, other: Self) -> f64 {
        2.0 * (self - other).length().atan2((self + other).length())
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis] + other.0[axis]))
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis] - other.0[axis]))
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|value| value * factor))
    }
}

/// The shorter great-circle arc between two points, which may be equal.
#[derive(Debug, Clone, Copy)]
pub(super) struct Arc {
    pub(super) from: Vector,
    pub(super) to: Vector,
    /// The unit normal of its great circle; `None` if the endpoints are equal.
    normal: Option<Vector>,
}

impl Arc {
    /// Returns `None` for antipodal points, between which the shortest path is not unique.
    pub(super) fn new(from: Vector, to: Vector) -> Option<Self> {
        // The cross product equals `2 * (from × to)`, and stays precise when the points are close.
        ((from + to).length() > 1e-9).then(|| Self { from, to, normal: (from + to).cross(to - from).unit() })
    }

    pub(super) fn point(point: Vector) -> Self {
        Self { from: point, to: point, normal: None }
    }

    /// Whether the projection of `point` onto the great circle lies between the endpoints.
    fn spans(&self, point: Vector) -> bool {
        self.normal.is_some_and(|normal| {
            normal.cross(self.from).dot(point - self.from) >= 0.0
                && self.to.cross(normal).dot(point - self.to) >= 0.0
                && (self.from + self.to).dot(point) > 0.0
        })
    }

    pub(super) fn distance_to(&self, point: Vector) -> f64 {
        match self.normal {
            Some(normal) if self.spans(point) => normal.dot(point).abs().atan2(normal.cross(point).length()),
            Some(_) => point.angle_to(self.from).min(point.angle_to(self.to)),
            None => point.angle_to(self.from),
        }
    }

    pub(super) fn distance_to_arc(&self, other: &Self) -> f64 {
        let (Some(a), Some(b)) = (self.normal, other.normal) else {
            return if self.normal.is_some() {
                self.distance_to(other.from)
            } else {
                other.distance_to(self.from)
            };
        };
        let intersection = a.cross(b).unit();
        if intersection.is_some_and(|point| {
            [point, point * -1.0].iter().any(|point| self.spans(*point) && other.spans(*point))
        }) {
            return 0.0;
        }
        let endpoints = [(self, other.from), (self, other.to), (other, self.from), (other, self.to)];
        endpoints.iter().map(|(arc, endpoint)| arc.distance_to(*endpoint)).fold(f64::INFINITY, f64::min)
    }

    /// The latitude of the great circle's northernmost or southernmost point, if the arc contains it.
    pub(super) fn extreme_latitude(&self) -> Option<f64> {
        let normal = self.normal?;
        let northernmost = normal.cross(Vector([0.0, 0.0, 1.0])).cross(normal).unit()?;
        [northernmost, northernmost * -1.0]
            .into_iter()
            .find(|point| self.spans(*point))
            .map(|point| point.position()[1])
    }

    /// The longitudes at which the arc crosses the parallel at `latitude`.
    pub(super) fn find_parallel_crossings(&self, latitude: f64) -> impl Iterator<Item = f64> {
        let points = self.normal.map(|normal| {
            let tangent = normal.cross(self.from);
            let amplitude = self.from.0[2].hypot(tangent.0[2]);
            let phase = tangent.0[2].atan2(self.from.0[2]);
            let offset = (latitude.to_radians().sin() / amplitude).acos();
            [phase - offset, phase + offset].map(|angle| self.from * angle.cos() + tangent * angle.sin())
        });
        points.into_iter().flatten().filter(|point| self.spans(*point)).map(|point| point.position()[0])
    }
}

/// Whether `point` is on the smaller side of a closed ring.
pub(super) fn encloses(ring: &[Arc], point: Vector) -> bool {
    // The signed triangles from the antipode of `point` sum to the area of the side that does not contain `point`.
    let half_area = |arc: &Arc| {
        let from = arc.from - point;
        let to = arc.to - point;
        point.dot(from.cross(to)).atan2(from.dot(to))
    };
    2.0 * ring.iter().map(half_area).sum::<f64>().abs() > TAU
}

/// Whether the smaller side of a closed ring is on its right.
pub(super) fn is_clockwise(ring: &[Arc]) -> bool {
    let Some(apex) = ring.first().map(|arc| arc.from) else { return false };
    let half_area = |arc: &Arc| {
        apex.dot((arc.from - apex).cross(arc.to - apex)).atan2((arc.from + apex).dot(arc.to + apex))
    };
    (2.0 * ring.iter().map(half_area).sum::<f64>()).rem_euclid(2.0 * TAU) > TAU
}
