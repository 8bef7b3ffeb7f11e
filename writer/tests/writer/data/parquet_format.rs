//! Parquet file compatibility: the spec's Appendix A, and the table's `write.*` properties.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{Array, NullArray, StructArray};
use arrow::datatypes::{DataType, Field};
use firn_io::Storage;
use firn_spec::{DataContentType, DataFile, MetadataColumn, RoaringTreemap, Schema, Transform, Value};
use firn_writer::Error;
use firn_writer::data::{DataError, write_position_deletes};
use parquet::basic::{ColumnOrder, CompressionCodec, Encoding};
use parquet::bloom_filter::Sbbf;
use parquet::schema::parser::parse_message_type;

use super::fixture::{Table, array, batch, footer, format_values, read_with, text};

#[tokio::test]
async fn types_are_those_of_the_spec_with_field_ids() {
    let table = Table::new(
        "a boolean, b int not null, c bigint, d float, e double, f decimal(1, 0), g decimal(10, 2), h decimal(19, 2), \
         i date, j time, k timestamp, l timestamptz, m timestamp_ns, n timestamptz_ns, o string, p uuid, q fixed(3), \
         r binary, s array<int>, t map<string, struct<u: int>>",
    );
    let expected = "message table {
        optional boolean a = 1; required int32 b = 2; optional int64 c = 3; optional float d = 4; optional double e = 5;
        optional int32 f (DECIMAL(1,0)) = 6; optional int64 g (DECIMAL(10,2)) = 7;
        optional fixed_len_byte_array(9) h (DECIMAL(19,2)) = 8;
        optional int32 i (DATE) = 9; optional int64 j (TIME(MICROS,false)) = 10;
        optional int64 k (TIMESTAMP(MICROS,false)) = 11; optional int64 l (TIMESTAMP(MICROS,true)) = 12;
        optional int64 m (TIMESTAMP(NANOS,false)) = 13; optional int64 n (TIMESTAMP(NANOS,true)) = 14;
        optional binary o (STRING) = 15; optional fixed_len_byte_array(16) p (UUID) = 16;
        optional fixed_len_byte_array(3) q = 17; optional binary r = 18;
        optional group s (LIST) = 19 { repeated group list { optional int32 element = 21; } }
        optional group t (MAP) = 20 { repeated group key_value {
            required binary key (STRING) = 22; optional group value = 23 { optional int32 u = 24; } } }
    }";
    let footer = footer(&table.write_one(batch([("b", text(&["1"]))])).await);
    assert_eq!(*footer.file_metadata().schema(), parse_message_type(expected).unwrap());
    assert!(
        footer.file_metadata().key_value_metadata().is_none(),
        "an Arrow schema would override the field IDs"
    );
}

#[tokio::test]
async fn unknown_is_never_written() {
    let table =
        Table::new("u unknown, s struct<u: unknown, n: int>, empty struct<u: unknown>, xs array<unknown>");
    let child = |name, values: arrow::array::ArrayRef| {
        (Arc::new(Field::new(name, values.data_type().clone(), true)), values)
    };
    let file =
        table.write_one(batch([("s", array(StructArray::from(vec![child("n", text(&["1"]))])))])).await;
    let leaves = footer(&file).file_metadata().schema_descr().columns().to_vec();
    assert_eq!(leaves.iter().map(|leaf| leaf.path().string()).collect::<Vec<_>>(), ["s.n"]);

    let present = StructArray::from(vec![child("u", array(NullArray::new(1)))]);
    let result = table.try_write([batch([("empty", array(present))])]).await;
    assert!(matches!(result, Err(Error::Data(DataError::NothingToStoreIn(_)))), "{result:?}");
}

#[tokio::test]
async fn floats_declare_and_follow_the_type_defined_column_order() {
    for codec in ["zstd", "gzip"] {
        let table = Table::new("zero double, nan float").with("write.parquet.compression-codec", codec);
        let footer = footer(
            &table.write_one(batch([("zero", text(&["0", "0"])), ("nan", text(&["1", "NaN"]))])).await,
        );
        let orders = footer.file_metadata().column_orders().unwrap();
        assert!(orders.iter().all(|order| matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_))), "{orders:?}");
        let [zero, nan] = [0, 1].map(|column| footer.row_group(0).column(column).statistics().unwrap());
        assert_eq!(zero.min_bytes_opt().unwrap(), (-0f64).to_le_bytes());
        assert_eq!((nan.max_bytes_opt(), nan.nan_count_opt()), (None, Some(1)));
        assert!(footer.page_index().unwrap().column_index(0, 1).is_none());
    }
}

#[tokio::test]
async fn the_codec_defaults_to_zstd_and_follows_the_property() {
    let codec = async |table: Table| {
        footer(&table.write_one(batch([("n", text(&["1"]))])).await)
            .row_group(0)
            .column(0)
            .compression_codec()
    };
    assert_eq!(codec(Table::new("n int")).await, CompressionCodec::ZSTD);
    assert_eq!(
        codec(Table::new("n int").with("write.parquet.compression-codec", "SNAPPY")).await,
        CompressionCodec::SNAPPY
    );
}

#[tokio::test]
async fn pages_and_dictionaries_follow_the_properties() {
    let values = text(&["a", "b", "a", "b", "a", "b"]);
    let encodings = async |table: Table| {
        let file = table.write_one(batch([("s", values.clone())])).await;
        assert_eq!(format_values(table.read(std::slice::from_ref(&file)).column(0)), format_values(&values));
        footer(&file).row_group(0).column(0).encodings().collect::<Vec<_>>()
    };
    let plain = || Table::new("s string").with("write.parquet.dict-encoding-enabled.column.s", "false");
    assert!(encodings(Table::new("s string")).await.contains(&Encoding::RLE_DICTIONARY));
    assert_eq!(encodings(plain()).await, [Encoding::PLAIN, Encoding::RLE]);
    assert!(
        encodings(plain().with("write.parquet.page-version", "v2"))
            .await
            .contains(&Encoding::DELTA_BYTE_ARRAY)
    );
}

#[tokio::test]
async fn an_invalid_property_is_reported_before_anything_is_written() {
    for (key, value) in [
        ("write.parquet.compression-codec", "lzo"),
        ("write.parquet.compression-level", "99"),
        ("write.parquet.row-group-size-bytes", "0"),
        ("write.target-file-size-bytes", "1GB"),
        ("write.metadata.metrics.column.n", "truncate(0)"),
        ("write.parquet.bloom-filter-fpp.column.n", "1"),
    ] {
        let table =
            Table::new("n int").with("write.parquet.bloom-filter-enabled.column.n", "true").with(key, value);
        let error = table.try_write([batch([("n", text(&["1"]))])]).await;
        assert!(
            matches!(&error, Err(Error::InvalidProperty { key: named, .. }) if named == key),
            "{error:?}"
        );
        assert!(table.files_on_disk().is_empty());
    }
}

#[tokio::test]
async fn another_default_format_writes_parquet_with_a_warning() {
    let table = Table::new("n int").with("write.format.default", "orc");
    table.write_one(batch([("n", text(&["1"]))])).await;
    assert!(table.options.warnings.take()[0].contains("write.format.default"));
}

#[tokio::test]
async fn bloom_filters_hash_the_physical_values_of_the_configured_columns() {
    let table = Table::new("m decimal(9, 2), s string, other int")
        .with("write.parquet.bloom-filter-enabled.column.m", "true")
        .with("write.parquet.bloom-filter-enabled.column.s", "true");
    let file = table.write_one(batch([("m", text(&["1.25"])), ("s", text(&["here"]))])).await;
    let filter = |column| {
        Sbbf::read_from_column_chunk(
            footer(&file).row_group(0).column(column),
            &File::open(&file.path).unwrap(),
        )
    };
    let [decimals, texts, other] = [0, 1, 2].map(|column| filter(column).unwrap());
    assert!(decimals.as_ref().unwrap().check(&125i32) && !decimals.unwrap().check(&126i32));
    assert!(texts.as_ref().unwrap().check("here") && !texts.unwrap().check("absent"));
    assert!(other.is_none());
}

#[tokio::test]
async fn file_locations_follow_the_properties() {
    let elsewhere = tempfile::TempDir::new().unwrap();
    let root = elsewhere.path().to_str().unwrap();
    let table = Table::new("n int")
        .partitioned("n", Transform::Identity)
        .with("write.data.path", &format!("{root}/"));
    assert!(table.write_one(batch([("n", text(&["1"]))])).await.path.starts_with(&format!("{root}/p0=1/")));

    let table = Table::new("n int").with("write.object-storage.enabled", "true");
    let path = table.write_one(batch([("n", text(&["1"]))])).await.path;
    let directories: Vec<_> = path.rsplit('/').skip(1).take(5).collect();
    assert_eq!(
        directories.iter().map(|name| name.replace('1', "0")).collect::<Vec<_>>(),
        ["00000000", "0000", "0000", "0000", "data"]
    );
}

#[tokio::test]
async fn a_rewrite_can_store_row_lineage() {
    let mut table = Table::new("n int");
    let row_id = MetadataColumn::RowId.field();
    table.options.schema = Some(Arc::new(Schema::new(
        [table.definition.schema.fields(), std::slice::from_ref(row_id)].concat(),
    )));
    let file = table.write_one(batch([("n", text(&["1"])), ("_row_id", text(&["41"]))])).await;
    assert_eq!(footer(&file).file_metadata().schema().get_fields()[1].get_basic_info().id(), 2_147_483_540);
    assert_eq!(format_values(read_with(&file, Default::default())[0].column(1)), ["41"]);
}

#[tokio::test]
async fn position_deletes_are_sorted_and_have_the_full_path_and_partition_of_their_file() {
    let table = Table::new("n int")
        .partitioned("n", Transform::Identity)
        .with("write.metadata.metrics.default", "none");
    let path = format!("s3://lake/{}.parquet", "x".repeat(600));
    let data = DataFile { partition: vec![Some(Value::Int(7))], ..DataFile::parquet(&path, 10, 10) };
    let positions = RoaringTreemap::from_iter([1 << 33, 5, 2]);
    let deletes =
        write_position_deletes(&Storage::default(), &table.metadata(), &data, &positions).await.unwrap();

    assert_eq!(
        (deletes.content, deletes.record_count, &deletes.partition),
        (DataContentType::PositionDeletes, 3, &data.partition)
    );
    assert_eq!((deletes.referenced_data_file.as_ref(), deletes.sort_order_id), (Some(&path), None));
    let paths = deletes.metrics_of(2_147_483_546).unwrap();
    assert_eq!([&paths.lower_bound, &paths.upper_bound], [&Some(path.clone().into_bytes()); 2]);
    let rows = read_with(&deletes, Default::default()).remove(0);
    assert_eq!((rows.column(0).data_type(), format_values(rows.column(0))), (&DataType::Utf8, vec![path; 3]));
    assert_eq!(format_values(rows.column(1)), ["2", "5", "8589934592"]);
}
