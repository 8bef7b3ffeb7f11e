//! The `tracing` spans of a scan.

use std::cell::RefCell;

use firn_reader::{At, Filter, Op, Scan};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::fixture::*;

thread_local! {
    /// The names of the spans created on this thread, so that concurrent tests do not interfere.
    static SPAN_NAMES: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

struct SpanRecorder;

impl Subscriber for SpanRecorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("firn_reader")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        SPAN_NAMES.with_borrow_mut(|names| names.push(span.metadata().name()));
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn scan_has_a_span_for_planning_each_manifest_and_each_task() {
    tracing::subscriber::set_global_default(SpanRecorder).unwrap();
    let mut fixture = TableFixture::new([field(1, "id", "long")]);
    fixture.append(r#"{"id":1}"#);
    fixture.append(r#"{"id":2}"#);
    // Another test may have cached the absence of a subscriber while this one was being installed.
    tracing::callsite::rebuild_interest_cache();

    let scan =
        Scan::new(&fixture.table).at(At::Ref("main".into())).filter(Filter::compare("id", Op::Gt, 1i64));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let rows = runtime.block_on(async { read_plan(&scan.plan().await?).await }).unwrap();
    assert_eq!(rows, ["2"]);
    assert_eq!(SPAN_NAMES.take(), ["plan_scan", "read_manifest", "read_manifest", "read_task"]);
}
