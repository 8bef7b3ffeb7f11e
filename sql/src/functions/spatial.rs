//! Functions on geometries and geographies.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ScalarValue, exec_err, internal_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::ReturnFieldArgs;
use firn_compute::geo::{self, Axis, GeoType, Matcher};
use firn_spec::arrow::value_field;
use firn_spec::sql::parse_type;
use firn_spec::{Crs, EdgeAlgorithm, Type};

use super::is_text;
use super::spatial_predicate::{RelationKind, create_literal_predicate, to_nearest_double};
use super::udf::{FirnFunction, Invocation, as_str, to_execution_error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SpatialFunction {
    GeomFromText,
    GeogFromText,
    GeomFromWkb,
    GeogFromWkb,
    Cast { lenient: bool },
    Point,
    MakeEnvelope,
    AsText,
    AsBinary,
    AsGeoJson,
    X,
    Y,
    Area,
    Distance,
    Relates(RelationKind),
}

impl SpatialFunction {
    pub(super) const ALL: [Self; 17] = [
        Self::GeomFromText,
        Self::GeogFromText,
        Self::GeomFromWkb,
        Self::GeogFromWkb,
        Self::Point,
        Self::MakeEnvelope,
        Self::AsText,
        Self::AsBinary,
        Self::AsGeoJson,
        Self::X,
        Self::Y,
        Self::Area,
        Self::Distance,
        Self::Relates(RelationKind::Intersects),
        Self::Relates(RelationKind::Contains),
        Self::Relates(RelationKind::Within),
        Self::Relates(RelationKind::DWithin),
    ];

    /// Returns the result type of a constructor. `crs` holds its trailing arguments: none, or a CRS name or SRID.
    fn infer_constructor_type(self, crs: &[Option<&ScalarValue>]) -> Option<GeoType> {
        let crs = match crs {
            [] => None,
            [Some(srid)] if srid.data_type().is_integer() => {
                Some(Crs::from_srid(srid.to_string().parse().ok()?))
            }
            [name] => Some(Crs::new(as_str(*name)?)),
            _ => return None,
        };
        Some(match (self, crs) {
            (Self::GeogFromText | Self::GeogFromWkb, None) => GeoType::AnyGeography,
            (Self::GeogFromText | Self::GeogFromWkb, Some(crs)) => {
                GeoType::Known(Type::Geography(crs, EdgeAlgorithm::default()))
            }
            (Self::MakeEnvelope, crs) => GeoType::Envelope(crs),
            (_, None) => GeoType::Any,
            (_, Some(crs)) => GeoType::Known(Type::Geometry(crs)),
        })
    }
}

/// Returns the spatial type of `field`. A string is treated as WKT of any type.
pub(super) fn get_geo_type(field: &Field) -> Option<GeoType> {
    GeoType::of(field).or_else(|| is_text(field.data_type()).then_some(GeoType::Any))
}

fn find_common_argument_type(fields: &[FieldRef]) -> Result<Option<Type>> {
    let Some((a, b)) = get_geo_type(&fields[0]).zip(get_geo_type(&fields[1])) else { return Ok(None) };
    a.common(&b).map(Some).map_err(to_execution_error)
}

impl FirnFunction for SpatialFunction {
    fn usage(self) -> &'static str {
        match self {
            Self::GeomFromText => "ST_GeomFromText(wkt[, crs])",
            Self::GeogFromText => "ST_GeogFromText(wkt[, crs])",
            Self::GeomFromWkb => "ST_GeomFromWKB(wkb[, crs])",
            Self::GeogFromWkb => "ST_GeogFromWKB(wkb[, crs])",
            Self::Cast { lenient: false } => "ST_Cast(wkt, wkb or geometry, 'type')",
            Self::Cast { lenient: true } => "ST_TryCast(wkt, wkb or geometry, 'type')",
            Self::Point => "ST_Point(x, y[, crs])",
            Self::MakeEnvelope => "ST_MakeEnvelope(xmin, ymin, xmax, ymax[, crs])",
            Self::AsText => "ST_AsText(geometry)",
            Self::AsBinary => "ST_AsBinary(geometry)",
            Self::AsGeoJson => "ST_AsGeoJSON(geometry)",
            Self::X => "ST_X(point)",
            Self::Y => "ST_Y(point)",
            Self::Area => "ST_Area(geometry)",
            Self::Distance => "ST_Distance(geometry, geometry)",
            Self::Relates(RelationKind::Intersects) => "ST_Intersects(geometry, geometry)",
            Self::Relates(RelationKind::Contains) => "ST_Contains(outer, inner)",
            Self::Relates(RelationKind::Within) => "ST_Within(inner, outer)",
            Self::Relates(RelationKind::DWithin) => "ST_DWithin(geometry, geometry, distance)",
        }
    }

    fn return_field(self, arguments: &ReturnFieldArgs<'_>) -> Result<Option<Field>> {
        let fields = arguments.arg_fields;
        let literals = arguments.scalar_arguments;
        let is_number = |field: &FieldRef| field.data_type().is_numeric() || field.data_type().is_null();
        let is_bytes = |field: &FieldRef| field.data_type().is_binary() || field.data_type().is_null();
        let constructor_field = |crs_index: usize| {
            Ok(self
                .infer_constructor_type(literals.get(crs_index..).unwrap_or_default())
                .map(|ty| ty.field("")))
        };
        let ty = match (self, fields) {
            (Self::GeomFromText | Self::GeogFromText, [wkt, ..]) if is_text(wkt.data_type()) => {
                return constructor_field(1);
            }
            (Self::GeomFromWkb | Self::GeogFromWkb, [wkb, ..]) if is_bytes(wkb) => {
                return constructor_field(1);
            }
            (Self::Point, [x, y, ..]) if is_number(x) && is_number(y) => return constructor_field(2),
            (Self::MakeEnvelope, [_, _, _, _, ..]) if fields[..4].iter().all(is_number) => {
                return constructor_field(4);
            }
            (Self::Cast { .. }, [value, _]) if is_text(value.data_type()) || is_bytes(value) => {
                let Some(ty) = as_str(literals[1]) else { return Ok(None) };
                let ty = parse_type(ty).map_err(to_execution_error)?;
                GeoType::of(value)
                    .map_or(Ok(()), |from| from.check_castable(&ty))
                    .map_err(to_execution_error)?;
                ty
            }
            // These functions are the same for geometries and geographies, so they accept untyped WKB.
            (Self::AsText | Self::AsGeoJson, [geometry])
                if is_bytes(geometry) || is_text(geometry.data_type()) =>
            {
                Type::String
            }
            (Self::AsBinary, [geometry]) if is_bytes(geometry) || is_text(geometry.data_type()) => {
                Type::Binary
            }
            (Self::X | Self::Y, [geometry]) if is_bytes(geometry) || is_text(geometry.data_type()) => {
                Type::Double
            }
            (Self::Area, [geometry]) if get_geo_type(geometry).is_some() => Type::Double,
            (Self::Distance, [_, _]) if find_common_argument_type(fields)?.is_some() => Type::Double,
            (Self::Relates(RelationKind::DWithin), [_, _, distance])
                if is_number(distance) && find_common_argument_type(fields)?.is_some() =>
            {
                Type::Boolean
            }
            (Self::Relates(relation), [_, _])
                if relation != RelationKind::DWithin && find_common_argument_type(fields)?.is_some() =>
            {
                Type::Boolean
            }
            (Self::Area | Self::Distance | Self::Relates(_), _)
                if fields.iter().any(|field| is_bytes(field) && get_geo_type(field).is_none()) =>
            {
                return plan_err!(
                    "{} needs to know whether its bytes are a geometry or a geography; cast them, as in x::GEOGRAPHY",
                    self.usage()
                );
            }
            _ => return Ok(None),
        };
        Ok(Some(value_field("", &ty)))
    }

    fn invoke(self, call: &Invocation<'_>) -> Result<ArrayRef> {
        let get_type_or_default = |field| get_geo_type(field).unwrap_or(GeoType::Any).or_default();
        let first = || read_wkb_argument(call, 0, &get_type_or_default(&call.fields[0]));
        let result = match self {
            Self::GeomFromText
            | Self::GeogFromText
            | Self::GeomFromWkb
            | Self::GeogFromWkb
            | Self::Cast { .. } => {
                return convert_to_wkb(
                    &call.array(0)?,
                    &get_type_or_default(call.result),
                    self == Self::Cast { lenient: true },
                );
            }
            Self::Point => geo::points(&read_double_argument(call, 0)?, &read_double_argument(call, 1)?),
            Self::MakeEnvelope => geo::envelopes([
                &read_double_argument(call, 0)?,
                &read_double_argument(call, 1)?,
                &read_double_argument(call, 2)?,
                &read_double_argument(call, 3)?,
            ]),
            Self::AsText => geo::to_wkt(&first()?).map(into_array_ref),
            Self::AsGeoJson => geo::to_geojson(&first()?).map(into_array_ref),
            Self::AsBinary => return first(),
            Self::X => geo::coordinate(&first()?, Axis::X).map(into_array_ref),
            Self::Y => geo::coordinate(&first()?, Axis::Y).map(into_array_ref),
            Self::Area => geo::area(&first()?, &get_type_or_default(&call.fields[0])).map(into_array_ref),
            Self::Distance | Self::Relates(_) => return self.invoke_binary(call),
        };
        result.map_err(to_execution_error)
    }
}

impl SpatialFunction {
    fn invoke_binary(self, call: &Invocation<'_>) -> Result<ArrayRef> {
        let ty = find_common_argument_type(call.fields)?.ok_or_else(|| {
            internal_datafusion_err!("a spatial argument has no geometry or geography type")
        })?;
        // A literal uses the same predicate as a scan does, so that pushdown cannot change the result.
        for (rows, literal) in [(0, 1), (1, 0)] {
            let geometry = call.scalar_argument(literal).zip(get_geo_type(&call.fields[literal]));
            if let (Self::Relates(relation), Some((geometry, literal_type))) = (self, geometry)
                && !matches!(get_argument_geo_type(call, rows), Some(GeoType::Envelope(_)))
                && let Some(predicate) = create_literal_predicate(
                    relation,
                    call.scalar_argument(2),
                    geometry,
                    &literal_type,
                    literal == 0,
                )
            {
                let geometries = read_wkb_argument(call, rows, &ty)?;
                return Matcher::new(&predicate, &ty)
                    .and_then(|matcher| matcher.evaluate(&geometries))
                    .map(into_array_ref)
                    .map_err(to_execution_error);
            }
        }
        let a = read_wkb_argument(call, 0, &ty)?;
        let b = read_wkb_argument(call, 1, &ty)?;
        let has_envelope =
            (0..2).any(|index| matches!(get_argument_geo_type(call, index), Some(GeoType::Envelope(_))));
        if has_envelope && matches!(ty, Type::Geography(..)) && a.null_count().max(b.null_count()) < call.rows
        {
            return exec_err!(
                "on a geography, ST_MakeEnvelope must be a constant in ST_Intersects, ST_Within or ST_Contains; otherwise give a POLYGON"
            );
        }
        let Self::Relates(relation) = self else {
            return geo::distance(&a, &b, &ty).map(into_array_ref).map_err(to_execution_error);
        };
        let distances =
            (relation == RelationKind::DWithin).then(|| read_double_argument(call, 2)).transpose()?;
        let distance_at = |row| {
            distances.as_ref().and_then(|distances| distances.is_valid(row).then(|| distances.value(row)))
        };
        geo::relate(&a, &|row| relation.with_distance(distance_at(row)), &b, &ty)
            .map(into_array_ref)
            .map_err(to_execution_error)
    }
}

fn get_argument_geo_type(call: &Invocation<'_>, index: usize) -> Option<GeoType> {
    get_geo_type(&call.fields[index])
}

fn into_array_ref(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn read_double_argument(call: &Invocation<'_>, index: usize) -> Result<Float64Array> {
    if let Some(literal) = call.scalar_argument(index) {
        return Ok(std::iter::repeat_n(to_nearest_double(literal), call.rows).collect());
    }
    let mut values = call.array(index)?;
    if values.data_type().is_decimal() {
        // Arrow's decimal cast may miss the nearest double, which is what the same digits yield in WKT.
        values = arrow::compute::cast(&values, &DataType::Utf8View)?;
    }
    Ok(arrow::compute::cast(&values, &DataType::Float64)?.as_primitive().clone())
}

/// Returns argument `index` as WKB.
fn read_wkb_argument(call: &Invocation<'_>, index: usize, ty: &Type) -> Result<ArrayRef> {
    if is_text(call.fields[index].data_type()) {
        convert_to_wkb(&call.array(index)?, ty, false)
    } else {
        call.array_as(index, &DataType::BinaryView)
    }
}

fn convert_to_wkb(values: &ArrayRef, ty: &Type, lenient: bool) -> Result<ArrayRef> {
    let read = if is_text(values.data_type()) { geo::from_wkt } else { geo::from_wkb };
    match read(values, ty) {
        Err(_) if lenient => {
            let read_row = |row| {
                read(&values.slice(row, 1), ty).unwrap_or_else(|_| new_null_array(&DataType::BinaryView, 1))
            };
            let rows: Vec<_> = (0..values.len()).map(read_row).collect();
            Ok(arrow::compute::concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
        }
        result => result.map_err(to_execution_error),
    }
}
