//! Dates and timestamps that Spark wrote in the hybrid calendar, which is Julian before 1582-10-15.
//!
//! Spark does so before version 3 (3.1 for INT96), and with its rebase modes set to `LEGACY`. A timestamp before 1900
//! also depends on the JVM's historical offsets for the writer's time zone, so only those in UTC can be converted.

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use firn_compute::internal::is_utc;
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use crate::Problem;

/// 1582-10-15 and 1900-01-01, in days from 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const FIRST_DAY_OF_1900: i64 = -25_567;

#[derive(Clone)]
pub(super) struct LegacyCalendar {
    schema: SchemaDescPtr,
    /// Whether the hybrid calendar applies to dates and INT64 timestamps.
    has_legacy_datetime: bool,
    has_legacy_int96: bool,
    is_utc: bool,
}

impl LegacyCalendar {
    /// Returns `None` unless the footer shows that Spark wrote the file in the hybrid calendar.
    pub(super) fn detect(footer: &FileMetaData) -> Option<Self> {
        let get_value = |key: &str| {
            let pair = footer.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
            Some(pair.value.as_deref().unwrap_or_default())
        };
        let version = match get_value("org.apache.spark.version") {
            Some(version) => version.split('.').map_while(|part| part.parse::<u32>().ok()).collect(),
            // Spark 2 records its schema, and before 2.4.6 no version.
            None => get_value("org.apache.spark.sql.parquet.row.metadata").map(|_| vec![2])?,
        };
        let calendar = Self {
            schema: footer.schema_descr_ptr(),
            has_legacy_datetime: version < vec![3] || get_value("org.apache.spark.legacyDateTime").is_some(),
            has_legacy_int96: version < vec![3, 1] || get_value("org.apache.spark.legacyINT96").is_some(),
            is_utc: get_value("org.apache.spark.timeZone").is_some_and(is_utc),
        };
        Some(calendar).filter(|calendar| calendar.has_legacy_datetime || calendar.has_legacy_int96)
    }

    /// Converts all columns of a batch to the proleptic Gregorian calendar, keeping each year, month and day.
    pub(super) fn rebase_columns(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>, Problem> {
        let mut leaves = self.schema.columns().iter();
        columns
            .iter()
            .map(|column| Ok(make_array(self.rebase_array(column.to_data(), &mut leaves)?)))
            .collect()
    }

    fn rebase_array(
        &self,
        data: ArrayData,
        leaves: &mut std::slice::Iter<ColumnDescPtr>,
    ) -> Result<ArrayData, Problem> {
        if data.data_type().is_nested() {
            let children = data.child_data().iter().map(|child| self.rebase_array(child.clone(), leaves));
            let children = children.collect::<Result<_, _>>()?;
            return Ok(data.into_builder().child_data(children).build()?);
        }
        let Some(leaf) = leaves.next() else { return Ok(data) };
        let is_int96 = leaf.physical_type() == PhysicalType::INT96;
        let is_legacy = if is_int96 { self.has_legacy_int96 } else { self.has_legacy_datetime };
        let ticks_per_day = match data.data_type() {
            DataType::Date32 if is_legacy => 1,
            // Spark never rebases TIMESTAMP_NTZ.
            DataType::Timestamp(unit, zone) if is_legacy && (is_int96 || zone.is_some()) => match unit {
                TimeUnit::Second => 86_400,
                TimeUnit::Millisecond => 86_400_000,
                TimeUnit::Microsecond => 86_400_000_000,
                TimeUnit::Nanosecond => 86_400_000_000_000,
            },
            _ => return Ok(data),
        };
        let data_type = data.data_type().clone();
        let ticks = cast(&make_array(data), &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>();
        let depends_on_zone = data_type != DataType::Date32 && !self.is_utc;
        if depends_on_zone && ticks.iter().flatten().any(|value| value < FIRST_DAY_OF_1900 * ticks_per_day) {
            return Err(Problem::Unsupported(format!(
                "column {} has timestamps before 1900 in Spark's legacy calendar and a time zone not known to be \
                 UTC, which would shift; write the file again with spark.sql.parquet.datetimeRebaseModeInWrite and \
                 spark.sql.parquet.int96RebaseModeInWrite set to CORRECTED",
                leaf.path()
            )));
        }
        let rebased = ticks.unary::<_, Int64Type>(|value| {
            value + compute_day_shift(value.div_euclid(ticks_per_day)) * ticks_per_day
        });
        if data_type == DataType::Date32 {
            return Ok(cast(&cast(&rebased, &DataType::Int32)?, &data_type)?.to_data());
        }
        Ok(rebased.into_data().into_builder().data_type(data_type).build()?)
    }
}

/// Returns the days to add to `day` of the hybrid calendar to get the Gregorian day of the same year, month and day of month.
fn compute_day_shift(day: i64) -> i64 {
    /// Julian 0000-03-01, in days from 1970. A year that starts in March ends with its leap day.
    const JULIAN_ORIGIN: i64 = -719_470;
    if day >= FIRST_GREGORIAN_DAY {
        return 0;
    }
    let year = (4 * (day - JULIAN_ORIGIN) + 3).div_euclid(1461);
    2 - (year.div_euclid(100) - year.div_euclid(400))
}
