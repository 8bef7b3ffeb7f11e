//! The parallelism of a session, and the tracing span of a statement.

use std::sync::Mutex;

use firn_sql::{Catalog, Session, Statement};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::Warehouse;

#[test]
fn target_partitions_follow_the_worker_count_of_the_runtime() {
    for worker_count in [1, 5] {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(worker_count).build().unwrap();
        let directory = tempfile::tempdir().unwrap();
        let session = Session::new(Catalog::directory(directory.path()));
        runtime.block_on(session.execute("select 1")).unwrap();
        assert_eq!(session.context().copied_config().target_partitions(), worker_count);
    }
}

static STATEMENT_SPANS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Records the fields of each `sql_statement` span in [`STATEMENT_SPANS`].
struct SpanRecorder;

impl Subscriber for SpanRecorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.name() == "sql_statement"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        STATEMENT_SPANS.lock().unwrap().push(span.values().to_string());
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn the_span_of_a_statement_has_its_position_and_not_its_text() {
    // The first statement registers the span's call site, so that setting the subscriber enables it.
    let warehouse = Warehouse::from_script("select 1").await;
    tracing::subscriber::set_global_default(SpanRecorder).unwrap();
    let statement = Statement { line: 4321, column: 7, ..Statement::new("select 'secret-token'") };
    warehouse.session.run(&statement).await.unwrap();
    let spans = STATEMENT_SPANS.lock().unwrap().clone();
    assert!(spans.iter().any(|fields| fields == "{line: 4321, column: 7}"), "{spans:?}");
    assert!(spans.iter().all(|fields| !fields.contains("secret-token")));
}
