//! Conformance tests on the files of apache/parquet-testing.

use std::fs;
use std::path::{Path, PathBuf};

use arrow::array::{Array, AsArray, RecordBatch};
use firn_compute::geo::{self, Bounds};
use firn_compute::variant::{self, VariantColumn};
use firn_spec::{PathStep, Type, VariantAccess, VariantPath};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder as Builder;
use parquet::basic::LogicalType;
use parquet_variant::{Variant, VariantMetadata};
use serde_json::Value as Json;

use super::variant::create_raw_variant;
use super::{geography_type, geometry_type, to_json_strings};

fn corpus_directory(name: &str) -> PathBuf {
    Path::new(&std::env::var("FIRN_CORPUS").unwrap()).join("parquet").join(name)
}

fn open_parquet(path: &Path) -> Builder<fs::File> {
    Builder::try_new(fs::File::open(path).unwrap()).unwrap()
}

fn read_first_batch(builder: Builder<fs::File>) -> RecordBatch {
    builder.build().unwrap().next().unwrap().unwrap()
}

/// Extracts `access` from the column `var`, reading only the leaves that it needs.
fn read_path(path: &Path, access: &VariantAccess) -> variant::Result<arrow::array::ArrayRef> {
    let file = open_parquet(path);
    let column = VariantColumn::new(&file.parquet_schema().root_schema().get_fields()[1], 1)?;
    let is_all_null = |leaf| {
        let chunk = file.metadata().row_group(0).column(leaf);
        chunk.statistics().and_then(|recorded| recorded.null_count_opt()) == Some(chunk.num_values() as u64)
    };
    let mask = ProjectionMask::leaves(file.parquet_schema(), column.leaves(Some(access), &is_all_null));
    variant::get(read_first_batch(file.with_projection(mask)).column(0), access)
}

/// Appends every path in `value` to `paths`.
fn collect_paths(value: &Json, steps: Vec<PathStep>, paths: &mut Vec<VariantPath>) {
    let mut visit = |step, child| collect_paths(child, [steps.clone(), vec![step]].concat(), paths);
    value.as_object().into_iter().flatten().for_each(|(key, child)| visit(PathStep::Key(key.clone()), child));
    value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .for_each(|(index, child)| visit(PathStep::Index(index), child));
    paths.push(VariantPath(steps));
}

#[test]
#[ignore = "needs the corpus: set FIRN_CORPUS"]
fn shredded_variant_corpus_yields_expected_values_or_errors() {
    let directory = corpus_directory("shredded_variant");
    let cases: Vec<Json> = serde_json::from_slice(&fs::read(directory.join("cases.json")).unwrap()).unwrap();
    let root_access = VariantAccess { path: VariantPath::default(), ty: Type::Variant, lenient: true };
    let mut checked_count = 0;
    for (case, name) in cases.iter().filter_map(|case| Some((case, case["parquet_file"].as_str()?))) {
        let path = directory.join(name);
        let actual = read_path(&directory.join(name), &root_access);
        checked_count += 1;
        // Optional field groups are invalid too, but harmless, and DuckDB writes them.
        if case["error_message"].is_string() || (name.contains("INVALID") && case["case_number"] != 84) {
            assert!(actual.is_err(), "{name}");
            continue;
        }
        let actual = actual.unwrap_or_else(|error| panic!("{name}: {error}"));
        let unshredded = variant::unshred(read_first_batch(open_parquet(&path)).column(1)).unwrap();
        assert_eq!(&unshredded, &actual, "{name}");
        let expected =
            case["variant_files"].as_array().cloned().unwrap_or_else(|| vec![case["variant_file"].clone()]);
        assert_eq!(actual.len(), expected.len());
        let mut paths = vec!["$.missing".parse().unwrap(), "$[9]".parse().unwrap()];
        for (row, file) in expected.iter().enumerate() {
            assert_eq!(actual.is_null(row), file.is_null(), "{name}");
            let Some(bytes) = file.as_str().map(|file| fs::read(directory.join(file)).unwrap()) else {
                continue;
            };
            let (metadata, value) = bytes.split_at(VariantMetadata::try_new(&bytes).unwrap().size());
            let [actual_metadata, actual_value] =
                [0, 1].map(|column| actual.as_struct().column(column).as_binary_view().value(row));
            assert_eq!(
                Variant::try_new(actual_metadata, actual_value).unwrap(),
                Variant::new(metadata, value),
                "{name}"
            );
            collect_paths(
                &to_json_strings(&create_raw_variant(metadata, value))[0].as_ref().unwrap().parse().unwrap(),
                Vec::new(),
                &mut paths,
            );
        }
        for steps in paths {
            for ty in [Type::String, Type::Long, Type::Double] {
                let access = VariantAccess { path: steps.clone(), ty, lenient: true };
                assert_eq!(
                    read_path(&path, &access),
                    variant::get(&unshredded, &access),
                    "{name} {access:?}"
                );
            }
        }
    }
    assert!(checked_count >= 137, "{checked_count}");
}

#[test]
#[ignore = "needs the corpus: set FIRN_CORPUS"]
fn encoded_variant_corpus_yields_expected_values() {
    let directory = corpus_directory("variant");
    // The expected values end in a trailing comma, and have these entries in another format or as doubles.
    let text = fs::read_to_string(directory.join("data_dictionary.json")).unwrap();
    let mut expected: Json =
        (text.trim_end().trim_end_matches('}').trim_end().trim_end_matches(',').to_string() + "}")
            .parse()
            .unwrap();
    expected["primitive_time"] = "12:33:54.123456".into();
    expected["primitive_timestamp"] = "2025-04-16T16:34:56.780000+00:00".into();
    expected["primitive_timestampntz"] = "2025-04-16T12:34:56.780000".into();
    expected["primitive_float"] = 1.234568e9.into();
    let mut checked_count = 0;
    for path in fs::read_dir(&directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "value")
    {
        let metadata = fs::read(path.with_extension("metadata")).unwrap();
        let value = fs::read(&path).unwrap();
        variant::validate(&create_raw_variant(&metadata, &value)).unwrap();
        let actual: Json =
            to_json_strings(&create_raw_variant(&metadata, &value))[0].as_ref().unwrap().parse().unwrap();
        match expected.get(path.file_stem().unwrap().to_str().unwrap()) {
            Some(expected) => assert_eq!(actual, *expected, "{path:?}"),
            None => assert_eq!(actual, Variant::new(&metadata, &value).as_string().unwrap(), "{path:?}"),
        }
        checked_count += 1;
    }
    assert!(checked_count >= 29, "{checked_count}");
}

#[test]
#[ignore = "needs the corpus: set FIRN_CORPUS"]
fn geospatial_corpus_yields_expected_wkt_and_bounds() {
    let mut compared_count = 0;
    for path in fs::read_dir(corpus_directory("geospatial")).unwrap().map(|entry| entry.unwrap().path()) {
        for (index, group) in open_parquet(&path).metadata().row_groups().iter().enumerate() {
            let batch = read_first_batch(open_parquet(&path).with_row_groups(vec![index]));
            let chunk = group.columns().last().unwrap();
            let is_geography =
                matches!(chunk.column_descr().logical_type_ref(), Some(LogicalType::Geography(_)));
            let ty = if is_geography { geography_type() } else { geometry_type() };
            let geometries = geo::from_wkb(batch.columns().last().unwrap(), &ty)
                .unwrap_or_else(|error| panic!("{path:?}: {error}"));
            let texts = geo::to_wkt(&geometries).unwrap();
            assert_eq!(&geo::from_wkt(&texts, &ty).unwrap(), &geometries, "{path:?}");
            if let Some(expected) = batch.column_by_name("wkt") {
                assert_eq!(geo::to_wkt(&geo::from_wkt(expected, &ty).unwrap()).unwrap(), texts, "{path:?}");
            }
            let mut bounds = Bounds::new(&ty);
            geometries.as_binary_view().iter().flatten().for_each(|bytes| bounds.add_wkb(bytes));
            let (Some(computed), Some(recorded)) = (bounds.take_statistics(), chunk.geo_statistics()) else {
                continue;
            };
            if let Some((computed, recorded)) =
                computed.bounding_box().zip(geo::read_bounding_box(chunk, &ty)).filter(|_| is_geography)
            {
                // The longitude range is not unique. The latitude range is, but the writer of these files extended one
                // box of small polygons to a pole.
                let is_close = |computed: f64, recorded: f64| (computed - recorded).abs() < 1e-6;
                let is_acceptable =
                    |computed, recorded: f64| is_close(computed, recorded) || recorded.abs() == 90.0;
                assert!(
                    is_acceptable(computed.get_ymin(), recorded.ymin)
                        && is_acceptable(computed.get_ymax(), recorded.ymax),
                    "{path:?} {index}: {computed:?} {recorded:?}"
                );
                if !(is_close(computed.get_ymin(), recorded.ymin)
                    && is_close(computed.get_ymax(), recorded.ymax))
                {
                    continue;
                }
            } else {
                assert_eq!(computed.bounding_box(), recorded.bounding_box(), "{path:?} {index}");
            }
            compared_count += 1;
        }
    }
    assert!(compared_count >= 185, "{compared_count}");
}
