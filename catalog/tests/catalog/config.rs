//! Configuration files.

use firn_catalog::{Catalog, CatalogConfig, Error, NamedCatalogs};

use crate::support::*;

fn parse_config(text: &str) -> firn_catalog::Result<NamedCatalogs> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    NamedCatalogs::read(file.path())
}

#[test]
fn scalars_are_verbatim_and_nested_keys_are_joined_with_dots() {
    let text = "\u{feff}max-workers: 4\r\ncatalog:\r\n  Prod:\r\n    URI: https://host\r\n    token: 1e5\r\n    s3.access-key-id: 0x10\r\n    \
                unset:\r\n    s3:\r\n      path-style-access: True\r\n      region: 1.10\r\n";
    let catalogs = parse_config(text).unwrap();
    let expected = [
        ("uri", "https://host"),
        ("token", "1e5"),
        ("s3.access-key-id", "0x10"),
        ("s3.path-style-access", "True"),
        ("s3.region", "1.10"),
    ];
    assert_eq!(catalogs.get("prod").unwrap().properties, build_properties(&expected));
    assert!(!format!("{catalogs:?}").contains("1e5"));
    assert_eq!(parse_config("# nothing yet\n").unwrap().get("prod"), None);
}

#[test]
fn syntax_error_has_a_position_and_no_source_text() {
    let error = parse_config("catalog:\n  a:\n    token: SECRET: x\n").unwrap_err().to_string();
    assert!(error.contains("line 3") && !error.contains("SECRET"), "{error}");
}

#[tokio::test]
async fn other_catalog_type_is_not_treated_as_a_directory() {
    for (key, value) in
        [("type", "glue"), ("catalog-impl", "org.apache.iceberg.hive.HiveCatalog"), ("type", "rest")]
    {
        assert_fails!(
            Catalog::connect(&CatalogConfig::default().with("warehouse", "w").with(key, value)),
            Error::Config(_)
        );
    }
}
