//! Equivalent and invalid locations.

use firn_io::{Error, Storage};

use crate::support::create_temp_directory;

#[test]
fn scheme_aliases_name_one_file() {
    let storage = Storage::default();
    let groups: [&[&str]; 4] = [
        &["s3://b/k/f", "s3a://b/k/f", "S3N://b/k/f", "s3://b/k//f"],
        &["gs://b/k/f", "gcs://b/k/f"],
        &[
            "abfss://c@a.dfs.core.windows.net/f",
            "abfs://c@a.dfs.core.windows.net/f",
            "wasbs://c@a.blob.core.windows.net/f",
        ],
        &[
            "/no/such/f",
            "file:/no/such/f",
            "file:///no/such/f",
            "file://localhost/no/such/f",
            "/no/x/../such//./f",
        ],
    ];
    for aliases in groups {
        aliases.iter().for_each(|alias| assert_eq!(storage.canonical(alias), aliases[0]));
    }
}

#[test]
fn percent_escapes_and_letter_case_are_significant() {
    let storage = Storage::default();
    for (left, right) in [("s3://b/a%20b", "s3://b/a b"), ("file:///a%20b", "/a b"), ("s3://b/K", "s3://b/k")]
    {
        assert_ne!(storage.canonical(left), storage.canonical(right));
    }
}

#[test]
fn is_within_compares_entire_path_segments() {
    let storage = Storage::default();
    assert!(storage.is_within("s3a://b/t/f", "s3://b/t/"));
    assert!(!storage.is_within("s3://b/t2/f", "s3://b/t"));
    assert!(!storage.is_within("/w/t/../u/f", "/w/t"));
}

#[test]
fn only_local_files_have_a_local_path() {
    let storage = Storage::default();
    assert_eq!(storage.local_path("file:///a/b#c"), Some("/a/b#c".into()));
    assert_eq!(storage.local_path("file://relative/b"), Some("relative/b".into()));
    assert_eq!(storage.local_path("s3://a/b"), None);
}

#[tokio::test]
async fn unknown_scheme_error_lists_supported_schemes() {
    let error = Storage::default().read("hdfs://namenode/f").await.unwrap_err();
    assert!(matches!(error, Error::InvalidLocation { .. }) && error.to_string().contains("s3://"), "{error}");
}

#[tokio::test]
async fn url_with_one_slash_is_not_parsed_as_a_path() {
    let storage = Storage::default();
    let error = storage.read(&storage.absolute("s3:/lake/f")).await.unwrap_err();
    assert!(error.to_string().contains("two slashes"), "{error}");
}

#[test]
fn a_tilde_is_the_home_directory() {
    let storage = Storage::default();
    let home = std::env::home_dir().unwrap();
    assert_eq!(storage.absolute("~/tables"), storage.absolute(home.join("tables").to_str().unwrap()));
}

#[cfg(unix)]
#[tokio::test]
async fn symlink_is_canonicalized_and_not_listed() {
    let (_guard, root) = create_temp_directory();
    let storage = Storage::default();
    storage.put(&format!("{root}/real/f"), "x".into()).await.unwrap();
    storage.put(&format!("{root}/table/g"), "x".into()).await.unwrap();
    std::os::unix::fs::symlink(format!("{root}/real"), format!("{root}/table/link")).unwrap();
    assert_eq!(storage.canonical(&format!("{root}/table/link/f")), format!("{root}/real/f"));
    assert_eq!(storage.list(&format!("{root}/table")).await.unwrap().len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn written_file_has_default_permissions() {
    let (_guard, root) = create_temp_directory();
    let storage = Storage::default();
    std::fs::write(format!("{root}/expected"), "x").unwrap();
    storage.put_if_absent(&format!("{root}/actual"), "x".into()).await.unwrap();
    let permissions = |name: &str| std::fs::metadata(format!("{root}/{name}")).unwrap().permissions();
    assert_eq!(permissions("actual"), permissions("expected"));
}
