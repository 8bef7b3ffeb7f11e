//! Drops the connection to a real catalog server at each message of an operation.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use firn_catalog::{Catalog, CatalogConfig};

use super::cases::{OperationCase, prepare_table};
use crate::environment::TestEnvironment;
use crate::workload::{Operation, Outcome, describe_table};

const LOOPBACK: &str = "127.0.0.1";

/// Forwards bytes between a client and a loopback server, and drops the connection at one message.
#[derive(Default)]
struct TcpProxy {
    /// The number of messages so far. A message starts whenever the direction of traffic changes.
    message_count: AtomicUsize,
    /// The index of the message at which the connection is dropped.
    drop_at: AtomicUsize,
    is_closed: AtomicBool,
}

impl TcpProxy {
    fn serve(self: &Arc<Self>, listener: &TcpListener, server_port: u16) {
        for client in listener.incoming().take_while(|_| !self.is_closed.load(SeqCst)) {
            let client = client.unwrap();
            let server = TcpStream::connect((LOOPBACK, server_port)).unwrap();
            let is_last_response = Arc::new(AtomicBool::new(true));
            for (source, destination, is_response) in [(&client, &server, false), (&server, &client, true)] {
                let proxy = self.clone();
                let is_last_response = is_last_response.clone();
                let source = source.try_clone().unwrap();
                let destination = destination.try_clone().unwrap();
                std::thread::spawn(move || {
                    proxy.forward_bytes(source, destination, || {
                        is_last_response.swap(is_response, SeqCst) != is_response
                    })
                });
            }
        }
    }

    fn forward_bytes(
        &self,
        mut source: TcpStream,
        mut destination: TcpStream,
        is_new_message: impl Fn() -> bool,
    ) {
        let mut buffer = vec![0; 1 << 16];
        destination.set_nodelay(true).unwrap();
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            let should_drop =
                is_new_message() && self.message_count.fetch_add(1, SeqCst) == self.drop_at.load(SeqCst);
            if should_drop || destination.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        // Either socket may already be closed.
        let _ = (source.shutdown(Shutdown::Both), destination.shutdown(Shutdown::Both));
    }
}

/// Runs `case` on a new table, drops the connection at message `drop_at`, and checks the table. Returns the outcome
/// and the number of messages.
pub(super) async fn run_case(
    environment: &TestEnvironment,
    properties: &str,
    case: &OperationCase,
    drop_at: usize,
) -> (Outcome, usize) {
    let direct_catalog = environment.connect().await;
    if !matches!(case.operation, Operation::Create(..)) {
        prepare_table(&direct_catalog, &environment.name, properties).await;
    }
    let (uri_prefix, rest) = environment.config.properties["uri"]
        .split_once(&format!("{LOOPBACK}:"))
        .expect("a server on loopback");
    let (port, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let listener = TcpListener::bind((LOOPBACK, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    let port = port.parse().unwrap();
    let proxy = Arc::new(TcpProxy { drop_at: usize::MAX.into(), ..TcpProxy::default() });
    let server_proxy = proxy.clone();
    std::thread::spawn(move || server_proxy.serve(&listener, port));
    let config: CatalogConfig =
        environment.config.clone().with("uri", &format!("{uri_prefix}{address}{path}"));
    let proxied_catalog = Catalog::connect(&config).await.unwrap();

    proxy.message_count.store(0, SeqCst);
    proxy.drop_at.store(drop_at, SeqCst);
    let outcome = Outcome::from_result(&case.operation.run(&proxied_catalog, &environment.name, || ()).await);
    proxy.is_closed.store(true, SeqCst);
    drop(TcpStream::connect(address));
    case.assert_table_state(outcome, &describe_table(&direct_catalog, &environment.name).await);
    (outcome, proxy.message_count.load(SeqCst))
}
