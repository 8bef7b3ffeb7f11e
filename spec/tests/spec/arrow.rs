use arrow_schema::{DataType, Field as ArrowField, TimeUnit};
use firn_spec::arrow::{field_id, field_to_arrow, type_from_arrow, type_to_arrow, value_field};
use firn_spec::{Field, Type};

use crate::{assert_error_contains, ty};

#[test]
fn every_type_round_trips_through_arrow() {
    let names = "unknown boolean int long float double decimal(38,10) date time timestamp timestamptz timestamp_ns \
        timestamptz_ns string uuid fixed[16] binary variant geometry geometry(EPSG:3857) geography(OGC:CRS84,karney)";
    for ty in names.split(' ').map(ty) {
        let nested =
            Type::map(0, Type::String, 0, Type::list(0, Type::Struct(vec![Field::optional(0, "x", ty)])));
        assert_eq!(type_from_arrow(&value_field("c", &nested)).unwrap(), nested);
    }
}

#[test]
fn nested_fields_carry_their_ids() {
    let list = field_to_arrow(&Field::optional(1, "xs", Type::list(2, Type::Int)));
    let DataType::List(element) = list.data_type() else { panic!("{list:?}") };
    assert_eq!((field_id(&list), field_id(element)), (Some(1), Some(2)));
}

#[test]
fn other_arrow_types_convert_without_loss() {
    let mapped = |data_type| type_from_arrow(&ArrowField::new("c", data_type, true));
    assert_eq!(mapped(type_to_arrow(&Type::Variant)), Ok(Type::Variant));
    assert_eq!(mapped(DataType::UInt32), Ok(Type::Long));
    assert_eq!(mapped(DataType::UInt64), Ok(ty("decimal(20,0)")));
    assert_eq!(
        mapped(DataType::Dictionary(DataType::Int8.into(), DataType::LargeUtf8.into())),
        Ok(Type::String)
    );
    assert_eq!(
        mapped(DataType::Timestamp(TimeUnit::Second, Some("Asia/Tokyo".into()))),
        Ok(Type::Timestamptz)
    );
    assert_error_contains(mapped(DataType::Decimal256(50, 0)), "cannot store");
    assert_error_contains(mapped(DataType::Duration(TimeUnit::Second)), "cannot store");
}
