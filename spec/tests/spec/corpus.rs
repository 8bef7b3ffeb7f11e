//! Files from the Java implementation's own tests.

use std::path::PathBuf;

use firn_spec::{PuffinFooter, TableMetadata, read_deletion_vector};

fn read_corpus_files(directory: &str) -> Vec<(String, Vec<u8>)> {
    let directory = PathBuf::from(std::env::var("FIRN_CORPUS").unwrap()).join(directory);
    let paths = std::fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file());
    let files: Vec<_> = paths
        .map(|path| (path.file_name().unwrap().to_string_lossy().into(), std::fs::read(path).unwrap()))
        .collect();
    assert!(!files.is_empty());
    files
}

#[test]
#[ignore = "needs the corpus: set FIRN_CORPUS"]
fn metadata_validation_matches_java() {
    for (name, bytes) in read_corpus_files("metadata") {
        let is_invalid = ["Missing", "NotFound", "Unsupported"].iter().any(|word| name.contains(word));
        let read = TableMetadata::from_json(&bytes);
        assert_eq!(read.is_err(), is_invalid, "{name}: {read:?}");
    }
}

#[test]
#[ignore = "needs the corpus: set FIRN_CORPUS"]
fn javas_deletion_vectors_are_read() {
    let vectors = read_corpus_files("metadata/deletes");
    let positions = |name: &str| {
        let (_, bytes) = vectors.iter().find(|(candidate, _)| candidate.starts_with(name)).unwrap();
        read_deletion_vector(bytes).unwrap().iter().collect::<Vec<_>>()
    };
    assert_eq!(positions("empty-position-index"), [0; 0]);
    assert_eq!(positions("small-alternating-values-position-index"), [1, 3, 5, 7, 9]);
    assert_eq!(positions("small-and-large-values-position-index"), [100, 101, 2147483747, 2147483748]);
}

#[test]
#[ignore = "needs the corpus: set FIRN_CORPUS"]
fn javas_puffin_files_are_read_compressed_or_not() {
    for (name, bytes) in read_corpus_files("metadata/puffin") {
        let first = PuffinFooter::read(&bytes).unwrap().blobs.first().map(|blob| blob.read(&bytes).unwrap());
        assert_eq!(first.as_deref(), (!name.starts_with("empty")).then_some(&b"abcdefghi"[..]), "{name}");
    }
}
