//! Tables that earlier releases wrote.

use std::fs;
use std::path::Path;

use firn_catalog::Catalog;
use firn_sql::Session;
use firn_writer::{CheckLevel, check};

use crate::support::query_lines;

#[tokio::test]
async fn tables_of_every_release_return_the_expected_rows_and_are_valid() {
    let tables = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tables");
    let session = Session::new(Catalog::directory(&tables));
    let releases =
        fs::read_dir(&tables).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let directories: Vec<_> =
        releases.flat_map(|release| ["v1", "v2", "v3"].map(|name| release.join(name))).collect();
    assert!(!directories.is_empty());
    for directory in directories {
        let location = directory.to_str().unwrap();
        for case in fs::read_to_string(directory.with_extension("expected")).unwrap().split("\n\n") {
            let (query, rows) = case.split_once('\n').unwrap();
            let query = query.replace("FROM t", &format!("FROM '{}'", location.replace('\'', "''")));
            assert_eq!(query_lines(&session, &query).await, rows.lines().collect::<Vec<_>>(), "{query}");
        }
        let table = session.catalog().open_path(location).await.unwrap();
        assert_eq!(check(table.stored(), CheckLevel::Rows).await.unwrap().problems, [], "{location}");
    }
}
