//! Test fixtures, and an object store that injects faults.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use firn_io::Storage;
use firn_io::object_store::memory::InMemory;
use firn_io::object_store::path::Path;
use firn_io::object_store::*;
use firn_spec::Properties;
use futures::stream::BoxStream;

pub(crate) const BUCKET: &str = "s3://lake";

pub(crate) fn build_properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

/// Returns the guard of a new temporary directory, and its canonical path.
pub(crate) fn create_temp_directory() -> (tempfile::TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().canonicalize().unwrap().to_str().unwrap().into();
    (directory, path)
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) enum StoreFault {
    #[default]
    None,
    IgnoresPreconditions,
    /// Each put is sent twice, as after a lost response.
    DuplicatesPuts,
    /// Suffix ranges are not supported, as in Azure.
    NoSuffixRanges,
    /// Every read fails with an error that quotes secrets.
    LeaksSecrets,
}

/// An in-memory store that records its requests.
#[derive(Debug, Default)]
pub(crate) struct RecordingStore {
    memory: InMemory,
    fault: StoreFault,
    requests: Mutex<Vec<String>>,
}

impl RecordingStore {
    pub(crate) fn create_storage(fault: StoreFault) -> (Storage, Arc<Self>) {
        let store = Arc::new(Self { fault, ..Self::default() });
        (Storage::default().with_object_store(BUCKET, store.clone()), store)
    }

    /// Returns the requests since the previous call.
    pub(crate) fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    fn record_request(&self, method: &str, path: Option<&Path>) {
        self.requests.lock().unwrap().push(format!("{method} {}", path.map_or("", AsRef::as_ref)));
    }
}

impl fmt::Display for RecordingStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("recording store")
    }
}

#[async_trait]
impl ObjectStore for RecordingStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, mut options: PutOptions) -> Result<PutResult> {
        self.record_request("PUT", Some(path));
        match self.fault {
            StoreFault::IgnoresPreconditions => options.mode = PutMode::Overwrite,
            StoreFault::DuplicatesPuts => {
                drop(self.memory.put_opts(path, payload.clone(), options.clone()).await)
            }
            _ => {}
        }
        self.memory.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.record_request("MULTIPART", Some(path));
        self.memory.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        if self.fault == StoreFault::NoSuffixRanges && matches!(options.range, Some(GetRange::Suffix(_))) {
            return Err(Error::NotSupported { source: "no suffix ranges".into() });
        }
        if self.fault == StoreFault::LeaksSecrets {
            let message = "GET https://host/x?sig=SECRET failed: <?xml?><Error><Code>SignatureDoesNotMatch</Code>\
                        <CanonicalRequest>x-amz-security-token:SECRET</CanonicalRequest></Error>";
            return Err(Error::Generic { store: "S3", source: message.into() });
        }
        self.record_request(if options.head { "HEAD" } else { "GET" }, Some(path));
        self.memory.get_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.memory.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.record_request("LIST", prefix);
        self.memory.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.record_request("LIST", prefix);
        self.memory.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.memory.copy_opts(from, to, options).await
    }
}
