//! Branches, tags and rollbacks.

use firn_spec::{At, RefKind};
use firn_writer::{Error, RefDefinition, RefError, RefMode, Result};

use crate::fixture::{COLUMNS, Fixture, delete, rows};

fn unwrap_ref_error<T: std::fmt::Debug>(result: Result<T>) -> RefError {
    match result {
        Err(Error::Ref(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn writes_to_a_branch_are_isolated_until_it_is_fast_forwarded() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1").await;
    fixture.create_ref(RefKind::Branch, "audit").await;
    fixture.append_to("audit", "2,b,2").await;
    let mut transaction = fixture.begin().on_branch("audit");
    delete(&mut transaction, "id = 1").await;
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "1,a,1");
    let mut transaction = fixture.begin();
    transaction.fast_forward("main", "audit").await.unwrap();
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "2,b,2");
}

#[tokio::test]
async fn a_fast_forward_never_loses_a_commit_even_a_concurrent_one() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    fixture.create_ref(RefKind::Branch, "audit").await;
    fixture.append_to("audit", "2").await;
    let mut stale_transaction = fixture.begin();
    stale_transaction.fast_forward("main", "audit").await.unwrap();
    fixture.append("3").await;
    assert!(matches!(unwrap_ref_error(stale_transaction.commit().await), RefError::Diverged { .. }));
}

#[tokio::test]
async fn writing_to_a_missing_branch_fails() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    fixture.create_ref(RefKind::Tag, "release").await;
    fixture.create_ref(RefKind::Branch, "audit").await;
    for (name, message) in
        [("release", "is a tag"), ("audti", "did you mean \"audit\""), ("other", "CREATE BRANCH")]
    {
        let mut transaction = fixture.begin().on_branch(name);
        assert!(
            unwrap_ref_error(transaction.append(rows(&transaction, "2")).await).to_string().contains(message)
        );
    }
}

#[tokio::test]
async fn the_ref_mode_decides_whether_the_name_must_exist() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let first = fixture.append("1").await;
    fixture
        .set_ref(RefDefinition { max_ref_age_ms: Some(1000), ..RefDefinition::new(RefKind::Tag, "q") })
        .await;
    let second = fixture.append("2").await;
    let tag = |name, mode| RefDefinition { mode, ..RefDefinition::new(RefKind::Tag, name) };
    let mut transaction = fixture.begin();
    assert!(matches!(
        unwrap_ref_error(transaction.set_ref(&tag("q", RefMode::Create)).await),
        RefError::Exists { .. }
    ));
    assert!(matches!(
        unwrap_ref_error(transaction.set_ref(&tag("free", RefMode::Replace)).await),
        RefError::Unknown { .. }
    ));
    assert!(matches!(
        unwrap_ref_error(transaction.set_ref(&tag("main", RefMode::CreateOrReplace)).await),
        RefError::WrongKind { .. }
    ));
    for (mode, expected) in [(RefMode::CreateIfAbsent, first), (RefMode::Replace, second)] {
        fixture.set_ref(tag("q", mode)).await;
        let found = &fixture.table.metadata().refs()["q"];
        assert_eq!((found.snapshot_id, found.max_ref_age_ms), (expected, Some(1000)));
    }
}

#[tokio::test]
async fn a_branch_keeps_its_retention_as_it_moves_and_can_start_on_an_empty_table() {
    let mut fixture = Fixture::new(COLUMNS).await;
    assert_eq!(
        unwrap_ref_error(fixture.begin().set_ref(&RefDefinition::new(RefKind::Tag, "q")).await),
        RefError::NoSnapshot
    );
    fixture
        .set_ref(RefDefinition { min_snapshots_to_keep: Some(3), ..RefDefinition::new(RefKind::Branch, "b") })
        .await;
    fixture.append_to("b", "1,a,1").await;
    assert_eq!(fixture.table.metadata().refs()["b"].min_snapshots_to_keep, Some(3));
    assert_eq!(
        (fixture.rows().await, fixture.rows_at(At::Ref("b".into())).await),
        (String::new(), "1,a,1".into())
    );
}

#[tokio::test]
async fn only_a_reference_of_the_named_kind_is_dropped_and_never_main() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    fixture.create_ref(RefKind::Tag, "q").await;
    let mut transaction = fixture.begin();
    assert_eq!(
        unwrap_ref_error(transaction.drop_ref(RefKind::Branch, "main", true).await),
        RefError::DropMain
    );
    assert!(matches!(
        unwrap_ref_error(transaction.drop_ref(RefKind::Branch, "q", true).await),
        RefError::WrongKind { .. }
    ));
    transaction.drop_ref(RefKind::Tag, "q", false).await.unwrap();
    transaction.drop_ref(RefKind::Tag, "q", true).await.unwrap();
    assert!(matches!(
        unwrap_ref_error(transaction.drop_ref(RefKind::Tag, "q", false).await),
        RefError::Unknown { .. }
    ));
    fixture.commit(transaction).await;
    assert_eq!(fixture.table.metadata().refs().len(), 1);
}

#[tokio::test]
async fn a_rollback_targets_only_ancestors_and_keeps_the_schema() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let first = fixture.append("1,a,1").await;
    fixture.alter("DROP COLUMN v").await;
    let second = fixture.append("2,b").await;
    let mut transaction = fixture.begin();
    assert!(matches!(
        unwrap_ref_error(transaction.rollback_to(&At::Time(0)).await),
        RefError::NothingSoOld(_)
    ));
    transaction.rollback_to(&At::Snapshot(first)).await.unwrap();
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "1,a");

    let mut transaction = fixture.begin();
    assert!(matches!(
        unwrap_ref_error(transaction.rollback_to(&At::Snapshot(second)).await),
        RefError::NotAnAncestor { .. }
    ));
    transaction.set_current_snapshot(&At::Snapshot(second)).await.unwrap();
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "1,a 2,b");
}

#[tokio::test]
async fn a_rollback_does_not_discard_a_concurrent_commit() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let first = fixture.append("1").await;
    fixture.append("2").await;
    let mut stale_transaction = fixture.begin();
    stale_transaction.rollback_to(&At::Snapshot(first)).await.unwrap();
    fixture.append("3").await;
    assert!(stale_transaction.commit().await.unwrap_err().is_conflict());
}

#[tokio::test]
async fn a_reference_to_a_concurrently_expired_snapshot_is_a_conflict() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let first = fixture.append("1").await;
    let mut tagging = fixture.begin();
    tagging.set_ref(&RefDefinition::new(RefKind::Tag, "now")).await.unwrap();
    fixture.append("2").await;
    let mut rollback = fixture.begin();
    rollback.rollback_to(&At::Snapshot(first)).await.unwrap();
    fixture.expire_all().await;
    for stale_transaction in [tagging, rollback] {
        assert!(stale_transaction.commit().await.unwrap_err().is_conflict());
    }
}
