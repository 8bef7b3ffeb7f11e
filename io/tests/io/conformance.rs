//! The checks that every storage backend must pass. Each check gets an empty directory.

use bytes::Bytes;
use firn_io::{Error, Storage};
use futures::future::join_all;

macro_rules! conformance {
    ($(#[$attribute:meta])? $module:ident, $setup:expr) => {
        crate::conformance::conformance!(@each [$(#[$attribute])?] $module, $setup,
            a_missing_file_is_not_found
            names_are_stored_verbatim
            ranges_are_returned_in_request_order
            a_range_past_the_end_is_an_error
            read_tail_tolerates_a_wrong_size_hint
            exactly_one_concurrent_put_if_absent_succeeds
            uploads_of_any_size_round_trip
            an_abandoned_upload_leaves_no_file
            a_listing_stays_within_its_directory
        );
    };
    (@each $attributes:tt $module:ident, $setup:expr, $($check:ident)*) => {
        mod $module {
            $(crate::conformance::conformance!(@one $attributes $check, $setup);)*
        }
    };
    (@one [$($attribute:tt)*] $check:ident, $setup:expr) => {
        #[tokio::test]
        $($attribute)*
        async fn $check() {
            let (_guard, storage, directory) = $setup;
            crate::conformance::$check(&storage, &directory).await;
        }
    };
}
pub(crate) use conformance;

conformance!(local, {
    let (guard, path) = crate::support::create_temp_directory();
    (guard, firn_io::Storage::default(), path)
});
conformance!(
    memory,
    (
        (),
        crate::support::RecordingStore::create_storage(crate::support::StoreFault::None).0,
        "s3a://lake/t".to_string()
    )
);

fn generate_random_bytes(length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes.into()
}

pub(crate) async fn a_missing_file_is_not_found(storage: &Storage, directory: &str) {
    let file = format!("{directory}/missing");
    assert!(storage.read(&file).await.unwrap_err().is_not_found());
    assert!(storage.read_range(&file, 0..1).await.unwrap_err().is_not_found());
    assert!(storage.read_tail(&file, Some(9), 4).await.unwrap_err().is_not_found());
    assert!(!storage.exists(&file).await.unwrap());
    assert_eq!(storage.list(&file).await.unwrap(), []);
    assert_eq!(storage.list_directory(&file).await.unwrap(), None);
    storage.delete(&file).await.unwrap();
}

pub(crate) async fn names_are_stored_verbatim(storage: &Storage, directory: &str) {
    let mut files =
        ["a b", "a%20b", "a+b", "k=x#y/f", "q?x=1", "é"].map(|name| format!("{directory}/{name}"));
    for file in &files {
        storage.put(file, file.clone().into()).await.unwrap();
    }
    for file in &files {
        assert_eq!(storage.read(file).await.unwrap(), file.as_bytes());
    }
    files.sort();
    let listed: Vec<_> =
        storage.list(directory).await.unwrap().into_iter().map(|file| file.location).collect();
    assert_eq!(listed, files);
    storage.delete_all(listed).await.unwrap();
    assert_eq!(storage.list(directory).await.unwrap(), []);
}

pub(crate) async fn ranges_are_returned_in_request_order(storage: &Storage, directory: &str) {
    let file = format!("{directory}/f");
    let bytes = generate_random_bytes(3 << 20);
    storage.put(&file, bytes.clone()).await.unwrap();
    let ranges = [3_000_000..3 << 20, 10..20, 0..100, 15..15, 15..300, 1_500_000..1_500_001];
    let buffers = storage.read_ranges(&file, &ranges).await.unwrap();
    assert!(buffers == ranges.map(|range| bytes.slice(range.start as usize..range.end as usize)));
}

pub(crate) async fn a_range_past_the_end_is_an_error(storage: &Storage, directory: &str) {
    let file = format!("{directory}/f");
    storage.put(&file, generate_random_bytes(100)).await.unwrap();
    for range in [90..110, 200..300, 0..1 << 50] {
        let error = storage.read_range(&file, range).await.unwrap_err();
        assert!(matches!(error, Error::OutOfRange { .. }), "{error}");
    }
}

pub(crate) async fn read_tail_tolerates_a_wrong_size_hint(storage: &Storage, directory: &str) {
    let file = format!("{directory}/f");
    let bytes = generate_random_bytes(100);
    storage.put(&file, bytes.clone()).await.unwrap();
    for hint in [None, Some(100), Some(0), Some(50), Some(104), Some(9000)] {
        assert_eq!(storage.read_tail(&file, hint, 8).await.unwrap(), (bytes.slice(92..), 100), "{hint:?}");
        assert_eq!(storage.read_tail(&file, hint, 500).await.unwrap(), (bytes.clone(), 100), "{hint:?}");
    }
    storage.put(&file, Bytes::new()).await.unwrap();
    assert_eq!(storage.read_tail(&file, Some(100), 8).await.unwrap(), (Bytes::new(), 0));
}

pub(crate) async fn exactly_one_concurrent_put_if_absent_succeeds(storage: &Storage, directory: &str) {
    let file = format!("{directory}/v1");
    let results =
        join_all((0..12).map(|writer| storage.put_if_absent(&file, writer.to_string().into()))).await;
    // Under load, SeaweedFS can block a losing writer on its lock until the request times out.
    let is_rejected =
        |error: &&Error| matches!(error, Error::AlreadyExists(_)) || error.to_string().contains("timed out");
    let rejections = results.iter().filter_map(|result| result.as_ref().err()).filter(is_rejected);
    assert_eq!(rejections.count(), 11, "{results:?}");
    assert_eq!(
        storage.read(&file).await.unwrap(),
        results.iter().position(Result::is_ok).unwrap().to_string()
    );
    assert_eq!(storage.list(directory).await.unwrap().len(), 1, "a temporary file or a probe was left");
}

pub(crate) async fn uploads_of_any_size_round_trip(storage: &Storage, directory: &str) {
    for length in [0, 10, 17 << 20] {
        let file = format!("{directory}/new/{length}");
        let bytes = generate_random_bytes(length);
        let mut upload = storage.upload(&file).await.unwrap();
        for chunk in bytes.chunks(3 << 20) {
            upload.write(bytes.slice_ref(chunk)).await.unwrap();
        }
        assert_eq!(upload.finish().await.unwrap(), length as u64);
        assert!(storage.read(&file).await.unwrap() == bytes);
    }
}

pub(crate) async fn an_abandoned_upload_leaves_no_file(storage: &Storage, directory: &str) {
    for (length, is_aborted) in [(10, true), (10, false), (9 << 20, true)] {
        let mut upload = storage.upload(&format!("{directory}/f")).await.unwrap();
        upload.write(vec![1; length].into()).await.unwrap();
        if is_aborted {
            upload.abort().await.unwrap();
        } else {
            drop(upload);
        }
        assert_eq!(storage.list(directory).await.unwrap(), []);
    }
}

pub(crate) async fn a_listing_stays_within_its_directory(storage: &Storage, directory: &str) {
    for name in ["t/a", "t/sub/b", "t2/c"] {
        storage.put(&format!("{directory}/{name}"), "abc".into()).await.unwrap();
    }
    let table = format!("{directory}/t");
    let files = storage.list(&format!("{table}/")).await.unwrap();
    let actual: Vec<_> = files.iter().map(|file| (&file.location[table.len()..], file.size)).collect();
    assert_eq!(actual, [("/a", 3), ("/sub/b", 3)]);
    assert!(files.iter().all(|file| (firn_spec::now_ms() - file.modified_ms).abs() < 3_600_000));
    let listing = storage.list_directory(&table).await.unwrap().unwrap();
    assert_eq!((listing.directories, listing.files), (vec!["sub".to_string()], vec!["a".to_string()]));
}
