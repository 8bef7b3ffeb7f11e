//! Values from the `key=value` directories of an input's path.

use arrow::array::record_batch;
use firn_formats::{Header, Input};
use parquet::file::properties::WriterProperties;

use crate::fixture::ReadFixture;
use crate::parquet_and_arrow::write_parquet;

fn write_input(fixture: &ReadFixture, path: &str, contents: impl AsRef<[u8]>) -> Input {
    let path = fixture.directory.path().join("input").join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, contents).unwrap();
    Input::file(path)
}

#[tokio::test]
async fn partition_directories_fill_columns_in_every_format() {
    let stored = write_parquet(&record_batch!(("id", Int64, [1])).unwrap(), WriterProperties::builder());
    for fixture in [ReadFixture::new(), ReadFixture::with_columns("id: BIGINT, region: STRING, year: BIGINT")]
    {
        let inputs = vec![
            write_input(&fixture, "region=a%2Fb%20%C3%A9+/year=2024/0.parquet", &stored),
            write_input(&fixture, "region=__HIVE_DEFAULT_PARTITION__/year=2025/0.csv", "id\n2\n"),
            write_input(&fixture, "REGION=/year=__HIVE_DEFAULT_PARTITION__/0.jsonl", r#"{"id": 3}"#),
        ];
        assert_eq!(fixture.load_inputs(inputs).await.unwrap(), [""; 0]);
        assert_eq!(fixture.format_columns(), "id BIGINT, region STRING, year BIGINT");
        assert_eq!(fixture.format_rows(), ["1|a/b é+|2024", "2|NULL|2025", "3||NULL"]);
    }
}

#[tokio::test]
async fn a_value_in_the_file_takes_precedence_over_its_path() {
    let fixture = ReadFixture::with_columns("id: INT, region: STRING");
    let inputs = vec![
        write_input(&fixture, "region=null/0.csv", "id,Region\n1,\n"),
        write_input(&fixture, "region=eu/0.jsonl", r#"{"id": 2, "region": "us"} {"id": 3}"#),
    ];
    fixture.load_inputs(inputs).await.unwrap();
    assert_eq!(fixture.format_rows(), ["1|NULL", "2|us", "3|eu"]);
}

#[tokio::test]
async fn a_file_with_no_header_omits_its_partition_columns() {
    let mut fixture = ReadFixture::with_columns("region: STRING, id: INT");
    fixture.options.header = Header::Absent;
    fixture.load_inputs(vec![write_input(&fixture, "region=eu/0.csv", "1\n")]).await.unwrap();
    assert_eq!(fixture.format_rows(), ["eu|1"]);
}
