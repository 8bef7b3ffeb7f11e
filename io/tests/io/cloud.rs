//! Tests against the servers that `interop/servers.py run` starts, and of configuration that is rejected before any
//! request.

use firn_io::Storage;

use crate::support::build_properties;

#[cfg(any(feature = "s3", feature = "azure"))]
fn get_env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

#[cfg(feature = "s3")]
mod s3 {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use firn_io::{CredentialRefresher, Error, StorageCredential};
    use firn_spec::Properties;

    use super::*;

    fn build_s3_properties(secret: &str) -> Properties {
        let endpoint = get_env_var("FIRN_TEST_S3_ENDPOINT");
        let key = get_env_var("FIRN_TEST_S3_KEY");
        build_properties(&[
            ("s3.endpoint", &endpoint),
            ("s3.access-key-id", &key),
            ("s3.secret-access-key", secret),
        ])
    }

    fn create_test_location() -> ((), Storage, String) {
        (
            (),
            Storage::new(&build_s3_properties(&get_env_var("FIRN_TEST_S3_SECRET"))),
            format!("s3a://lake/io/{}", firn_spec::Uuid::new_v4()),
        )
    }

    crate::conformance::conformance!(
        #[ignore = "needs servers: see interop/servers.py"]
        server,
        super::create_test_location()
    );

    #[tokio::test]
    #[ignore = "needs servers: see interop/servers.py"]
    async fn server_rejects_a_wrong_key_and_the_error_omits_it() {
        let storage = Storage::new(&build_s3_properties("WRONG-SECRET"));
        let file = format!("{}/f", create_test_location().2);
        for error in [storage.read(&file).await.unwrap_err(), storage.list(&file).await.unwrap_err()] {
            assert!(
                matches!(error, Error::Denied { .. }) && !format!("{error:?}").contains("WRONG"),
                "{error:?}"
            );
        }
    }

    #[tokio::test]
    #[ignore = "needs servers: see interop/servers.py"]
    async fn server_receives_the_refreshed_credential_with_the_longest_prefix() {
        let directory = create_test_location().2;
        let build_credential = |prefix: &str, secret: &str| StorageCredential {
            prefix: prefix.into(),
            properties: build_s3_properties(secret),
        };
        let refreshed = vec![
            build_credential("s3", "wrong"),
            build_credential(&format!("{directory}/mine"), &get_env_var("FIRN_TEST_S3_SECRET")),
        ];
        let mut expired = build_credential("s3", "expired");
        expired.properties.insert("s3.session-token-expires-at-ms".into(), "1".into());
        let refresh_count = Arc::new(AtomicUsize::new(0));
        let counter = refresh_count.clone();
        let refresher: CredentialRefresher = Arc::new(move || {
            counter.fetch_add(1, Ordering::Relaxed);
            Box::pin(std::future::ready(Ok(refreshed.clone())))
        });
        let storage =
            Storage::new(&build_s3_properties("wrong too")).with_credentials(vec![expired], refresher);
        storage.put(&format!("{directory}/mine/f"), "x".into()).await.unwrap();
        assert!(matches!(
            storage.put(&format!("{directory}/other/f"), "x".into()).await,
            Err(Error::Denied { .. })
        ));
        assert_eq!(refresh_count.load(Ordering::Relaxed), 1);
    }

    #[tokio::test]
    async fn client_credentials_are_not_sent_to_a_vended_endpoint() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let vended_properties =
            build_properties(&[("s3.endpoint", &format!("http://{}", listener.local_addr().unwrap()))]);
        let client_properties = build_properties(&[
            ("s3.region", "r"),
            ("s3.access-key-id", "id"),
            ("s3.secret-access-key", "secret"),
        ]);
        let refresher: CredentialRefresher = Arc::new(|| Box::pin(std::future::ready(Ok(Vec::new()))));
        let storage = Storage::new(&client_properties).with_credentials(
            vec![StorageCredential { prefix: String::new(), properties: vended_properties }],
            refresher,
        );
        // Starting an upload creates the client, and sends no request.
        let error = storage.upload("s3://lake/f").await.unwrap_err();
        assert!(error.to_string().contains("set s3.endpoint"), "{error}");
    }

    #[tokio::test]
    async fn invalid_property_is_rejected_by_name() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let valid_properties = [
            ("s3.endpoint", endpoint.as_str()),
            ("s3.access-key-id", "id"),
            ("s3.secret-access-key", "secret"),
        ];
        for (key, value, expected) in [
            ("s3.secret-access-key", "", "must be set together"),
            ("s3.path-style-access", "maybe", "s3.path-style-access"),
            ("s3.sse.type", "rot13", "s3.sse.type"),
            ("s3.role-arn", "arn:aws:iam::1:role/r", "role"),
            ("s3.region", "a/b", "region"),
        ] {
            let storage = Storage::new(&build_properties(&[&valid_properties[..], &[(key, value)]].concat()));
            let error = storage.upload("s3://lake/f").await.unwrap_err();
            assert!(matches!(error, Error::Config(_)) && error.to_string().contains(expected), "{error}");
        }
    }
}

#[cfg(feature = "azure")]
mod azure {
    use super::*;

    fn create_test_location() -> ((), Storage, String) {
        let storage =
            Storage::new(&build_properties(&[("adls.connection-string", &get_env_var("FIRN_TEST_AZURE"))]));
        ((), storage, format!("abfss://lake@firntest.dfs.core.windows.net/io/{}", firn_spec::Uuid::new_v4()))
    }

    crate::conformance::conformance!(
        #[ignore = "needs servers: see interop/servers.py"]
        server,
        super::create_test_location()
    );

    #[test]
    fn bare_container_resolves_to_the_configured_account() {
        let storage = Storage::new(&build_properties(&[("adls.account-name", "acme")]));
        assert_eq!(
            storage.canonical("az://c/f"),
            storage.canonical("wasbs://c@acme.blob.core.windows.net/f")
        );
    }
}

#[cfg(feature = "gcs")]
#[tokio::test]
async fn gcs_request_uses_the_configured_endpoint_and_token() {
    use std::io::{BufRead, BufReader, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let request: Vec<_> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n").unwrap();
        request
    });
    let storage =
        Storage::new(&build_properties(&[("gcs.service.host", &host), ("gcs.oauth2.token", "token")]));
    assert!(storage.read("gcs://lake/f").await.unwrap_err().is_not_found());
    let request = server.join().unwrap();
    assert!(
        request[0].starts_with("GET /lake/f ") && request.contains(&"authorization: Bearer token".into()),
        "{request:?}"
    );
}
