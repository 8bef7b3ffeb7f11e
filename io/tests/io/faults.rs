//! Injected object store faults, and request counts.

use firn_io::{Error, Storage};

use crate::conformance::read_tail_tolerates_a_wrong_size_hint;
use crate::support::{BUCKET, RecordingStore, StoreFault, build_properties};

const FILE: &str = "s3://lake/f";

#[tokio::test]
async fn store_that_ignores_preconditions_is_rejected_before_overwriting() {
    let (storage, _) = RecordingStore::create_storage(StoreFault::IgnoresPreconditions);
    storage.put(FILE, "other writer".into()).await.unwrap();
    let error = storage.put_if_absent(FILE, "this writer".into()).await.unwrap_err();
    assert!(matches!(error, Error::NoConditionalPut(_)), "{error}");
    assert_eq!(storage.read(FILE).await.unwrap(), "other writer");
    assert_eq!(storage.list(BUCKET).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_retried_put_does_not_conflict_with_itself() {
    let (storage, _) = RecordingStore::create_storage(StoreFault::DuplicatesPuts);
    storage.put_if_absent(FILE, "this writer".into()).await.unwrap();
    assert!(matches!(storage.put_if_absent(FILE, "other writer".into()).await, Err(Error::AlreadyExists(_))));
}

#[tokio::test]
async fn correct_size_hint_saves_a_request_without_suffix_ranges() {
    let (storage, store) = RecordingStore::create_storage(StoreFault::NoSuffixRanges);
    read_tail_tolerates_a_wrong_size_hint(&storage, BUCKET).await;
    storage.put(FILE, "0123456789".into()).await.unwrap();
    store.take_requests();
    assert_eq!(storage.read_tail(FILE, Some(10), 2).await.unwrap().0, "89");
    assert_eq!(store.take_requests(), ["GET f"]);
}

#[tokio::test]
async fn only_nearby_ranges_are_coalesced() {
    let (storage, store) = RecordingStore::create_storage(StoreFault::None);
    storage.put(FILE, vec![0; 4 << 20].into()).await.unwrap();
    store.take_requests();
    storage.read_ranges(FILE, &[0..10, 3 << 20..4 << 20, 5000..6000]).await.unwrap();
    assert_eq!(store.take_requests().len(), 2);
}

#[tokio::test]
async fn small_upload_is_one_put_and_large_upload_is_multipart() {
    let (storage, store) = RecordingStore::create_storage(StoreFault::None);
    for (length, expected) in [(1 << 20, "PUT f"), (9 << 20, "MULTIPART f")] {
        let mut upload = storage.upload(FILE).await.unwrap();
        upload.write(vec![0; length].into()).await.unwrap();
        upload.finish().await.unwrap();
        assert_eq!(store.take_requests(), [expected]);
    }
}

#[tokio::test]
async fn immutable_file_is_cached_across_aliases_until_deleted() {
    let (storage, store) = RecordingStore::create_storage(StoreFault::None);
    storage.put(FILE, "manifest".into()).await.unwrap();
    for alias in [FILE, "s3a://lake/f", FILE] {
        assert_eq!(storage.read_immutable(alias).await.unwrap(), "manifest");
    }
    assert_eq!(store.take_requests(), ["PUT f", "GET f"]);
    storage.delete(FILE).await.unwrap();
    assert!(storage.read_immutable(FILE).await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn file_larger_than_the_cache_is_not_cached() {
    let (_, store) = RecordingStore::create_storage(StoreFault::None);
    let storage = Storage::new(&build_properties(&[("io.manifest.cache.max-total-bytes", "1000")]))
        .with_object_store(BUCKET, store.clone());
    storage.put(FILE, vec![0; 2000].into()).await.unwrap();
    storage.read_immutable(FILE).await.unwrap();
    storage.read_immutable(FILE).await.unwrap();
    assert_eq!(store.take_requests(), ["PUT f", "GET f", "GET f"]);
}

#[tokio::test]
async fn errors_and_debug_output_quote_no_secret() {
    let (storage, _) = RecordingStore::create_storage(StoreFault::LeaksSecrets);
    let error = storage.read(FILE).await.unwrap_err();
    assert!(error.to_string().contains("SignatureDoesNotMatch"), "{error}");
    let url_error = storage.read("ftp://user:SECRET@host/f").await.unwrap_err();
    let storage_with_key = Storage::new(&build_properties(&[("s3.secret-access-key", "SECRET")]));
    let output = format!("{error} {error:?} {url_error} {url_error:?} {storage_with_key:?}");
    assert!(!output.contains("SECRET"), "{output}");
}
