//! PostgreSQL connection parameters, as a loopback server without TLS sees them.

use firn_catalog::{Catalog, CatalogConfig, Error};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// The body of the protocol's SSLRequest.
const SSL_REQUEST: [u8; 4] = 80_877_103u32.to_be_bytes();

async fn read_message(stream: &mut TcpStream) -> Option<Vec<u8>> {
    let length = stream.read_u32().await.ok()?;
    let mut body = vec![0; length as usize - 4];
    stream.read_exact(&mut body).await.ok()?;
    Some(body)
}

/// Connects, and returns the error and the startup message if one was sent in plain text.
async fn attempt_connection(query: &str, properties: &[(&str, &str)]) -> (Error, Option<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let uri =
        format!("jdbc:postgresql://{}/db?user=me&password=SECRET&{query}", listener.local_addr().unwrap());
    let mut config = CatalogConfig::new(&uri);
    config.properties.extend(crate::support::build_properties(properties));
    let (sender, mut receiver) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        while let Some(message) = read_message(&mut stream).await {
            if message != SSL_REQUEST {
                return sender.send(String::from_utf8(message).unwrap()).unwrap();
            }
            stream.write_all(b"N").await.unwrap();
        }
    });
    let error = Catalog::connect(&config).await.unwrap_err();
    (error, receiver.try_recv().ok())
}

#[tokio::test]
async fn ssl_requires_tls_unless_sslmode_overrides_it() {
    for (query, properties) in [
        ("ssl=true", &[][..]),
        ("ssl", &[]),
        ("ssl=false&sslmode=REQUIRE", &[]),
        ("", &[("jdbc.ssl", "true")]),
        ("", &[("jdbc.sslmode", "require")]),
    ] {
        let (error, startup) = attempt_connection(query, properties).await;
        assert!(error.to_string().contains("does not support TLS"), "{query} {properties:?}: {error}");
        assert_eq!(startup, None);
    }
    for query in ["", "ssl=false", "ssl=true&sslmode=disable"] {
        assert!(attempt_connection(query, &[]).await.1.is_some(), "{query}");
    }
}

#[tokio::test]
async fn current_schema_is_the_search_path() {
    let query = "currentSchema=iceberg,%22a%20b%22&ApplicationName=etl&connectTimeout=9";
    let startup = attempt_connection(query, &[("jdbc.schema-version", "V1")]).await.1.unwrap();
    assert!(startup.contains("options\0-c search_path=iceberg,\"a\\ b\"\0"), "{startup:?}");
    assert!(startup.contains("application_name\0etl\0"), "{startup:?}");
}

#[tokio::test]
async fn unknown_parameter_error_omits_the_value() {
    for (query, properties, expected) in [
        ("sslpassword=SECRET", &[][..], "sslpassword"),
        ("channel_binding=require", &[], "channel_binding"),
        ("SECRET", &[], "without a value"),
        ("ssl=SECRET", &[], "true or false"),
        ("", &[("jdbc.sslfactory", "SECRET")], "sslfactory"),
    ] {
        let (error, startup) = attempt_connection(query, properties).await;
        let message = error.to_string();
        assert!(message.contains(expected) && !message.to_uppercase().contains("SECRET"), "{message}");
        assert_eq!(startup, None);
    }
}
