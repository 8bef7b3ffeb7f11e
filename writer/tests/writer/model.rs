//! Random operations, some of them concurrent, checked against an in-memory model.

use std::collections::{BTreeMap, BTreeSet};

use firn_spec::{At, RefKind};
use firn_writer::maintain::{CompactOptions, OrphanOptions, remove_orphans};
use firn_writer::{CheckLevel, RefDefinition, RefMode, Transaction, check};

use crate::fixture::{Fixture, MODES, append, delete, predicate, rows, update};

/// `part` and `v` by `id`.
type Rows = BTreeMap<i64, (char, Option<i32>)>;

#[derive(Debug, Clone, Copy)]
enum RowFilter {
    IdBetween(i64, i64),
    PartIs(char),
    VIsNot(i32),
}

impl RowFilter {
    fn sql(self) -> String {
        match self {
            Self::IdBetween(low, high) => format!("id BETWEEN {low} AND {high}"),
            Self::PartIs(part) => format!("part = '{part}'"),
            Self::VIsNot(v) => format!("v <> {v} AND part = 'a'"),
        }
    }

    fn matches(self, id: i64, (part, v): (char, Option<i32>)) -> bool {
        match self {
            Self::IdBetween(low, high) => (low..=high).contains(&id),
            Self::PartIs(expected) => part == expected,
            Self::VIsNot(other) => v.is_some_and(|v| v != other) && part == 'a',
        }
    }
}

#[derive(Debug, Clone)]
enum Edit {
    Append(Rows),
    Delete(RowFilter),
    SetV(RowFilter, i32),
    SetPart(RowFilter, char),
    Overwrite(RowFilter, Rows),
}

fn text(rows: &Rows) -> String {
    let line = |(id, (part, v)): (_, &(char, Option<i32>))| {
        format!("{id},{part},{}", v.map_or("null".into(), |v| v.to_string()))
    };
    rows.iter().map(line).collect::<Vec<_>>().join(" ")
}

impl Edit {
    fn random(random: &mut fastrand::Rng, next_id: &mut i64) -> Self {
        let low = random.i64(0..*next_id + 1);
        let filters = [
            RowFilter::IdBetween(low, low + random.i64(0..4)),
            RowFilter::PartIs(random.char('a'..='c')),
            RowFilter::VIsNot(random.i32(0..3)),
        ];
        let filter = filters[random.usize(0..5).saturating_sub(2)];
        let ids = *next_id..*next_id + random.i64(1..7);
        *next_id = ids.end;
        let new =
            ids.map(|id| (id, (random.char('a'..='c'), Some(random.i32(0..4)).filter(|v| *v < 3)))).collect();
        match random.u8(0..8) {
            0..3 => Self::Append(new),
            3..5 => Self::Delete(filter),
            5 => Self::SetV(filter, random.i32(0..3)),
            6 => Self::SetPart(filter, random.char('a'..='c')),
            _ => Self::Overwrite(filter, new),
        }
    }

    fn apply(&self, rows: &mut Rows) {
        match self {
            Self::Append(new) => rows.extend(new),
            Self::Delete(filter) => rows.retain(|id, row| !filter.matches(*id, *row)),
            Self::SetV(filter, v) => rows
                .iter_mut()
                .filter(|(id, row)| filter.matches(**id, **row))
                .for_each(|(_, row)| row.1 = Some(*v)),
            Self::SetPart(filter, part) => rows
                .iter_mut()
                .filter(|(id, row)| filter.matches(**id, **row))
                .for_each(|(_, row)| row.0 = *part),
            Self::Overwrite(filter, new) => {
                Self::Delete(*filter).apply(rows);
                rows.extend(new);
            }
        }
    }

    async fn stage(&self, transaction: &mut Transaction) {
        match self {
            Self::Append(new) => append(transaction, &text(new)).await,
            Self::Delete(filter) => _ = delete(transaction, &filter.sql()).await,
            Self::SetV(filter, v) => _ = update(transaction, "v", &v.to_string(), &filter.sql()).await,
            Self::SetPart(filter, part) => {
                _ = update(transaction, "part", &part.to_string(), &filter.sql()).await
            }
            Self::Overwrite(filter, new) => {
                transaction
                    .overwrite(&predicate(transaction, &filter.sql()), rows(transaction, &text(new)))
                    .await
                    .unwrap();
            }
        }
    }
}

/// Each row's ID, for the rows that have one.
async fn row_ids(fixture: &Fixture) -> BTreeMap<String, String> {
    let rows = fixture.select("id, _row_id").await;
    let pairs =
        rows.split_whitespace().filter_map(|row| row.split_once(',')).filter(|(_, row_id)| *row_id != "null");
    pairs.map(|(id, row_id)| (id.into(), row_id.into())).collect()
}

async fn run_history(seed: u64, version: u8, mode: &str) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut fixture = Fixture::with_mode(version, mode, "").await;
    fixture
        .alter("SET TBLPROPERTIES ('commit.manifest.min-count-to-merge'='4', 'commit.retry.max-wait-ms'='0')")
        .await;
    let (mut model, mut next_id, mut tagged) = (Rows::new(), 0, None);
    let mut alters = vec![
        "ADD PARTITION FIELD bucket(2, v)",
        "SET TBLPROPERTIES ('format-version'='3')",
        "DROP PARTITION FIELD part",
        "ALTER COLUMN v TYPE BIGINT",
        "ADD PARTITION FIELD part",
    ];
    for step in 0..24 {
        let context = format!("seed {seed}, v{version}, {mode}, step {step}");
        let ids_before = row_ids(&fixture).await;
        // This transaction starts first and commits last. It must fail, or behave as if it had started last.
        let concurrent = Edit::random(&mut random, &mut next_id);
        let mut stale_transaction = fixture.begin();
        concurrent.stage(&mut stale_transaction).await;
        let mut rolled_back = false;
        match random.u8(0..14) {
            0 | 1 => _ = fixture.compact(CompactOptions::default()).await,
            2 => _ = fixture.expire_all().await,
            3 | 4 if !alters.is_empty() => _ = fixture.alter(alters.pop().unwrap()).await,
            5 if !model.is_empty() => {
                fixture
                    .set_ref(RefDefinition {
                        mode: RefMode::CreateOrReplace,
                        ..RefDefinition::new(RefKind::Tag, "q")
                    })
                    .await;
                tagged = Some(model.clone());
            }
            6 if tagged.is_some() => {
                let mut transaction = fixture.begin();
                transaction.set_current_snapshot(&At::Ref("q".into())).await.unwrap();
                fixture.commit(transaction).await;
                (model, rolled_back) = (tagged.clone().unwrap(), true);
            }
            _ => {
                let mut transaction = fixture.begin();
                for _ in 0..random.u8(1..3) {
                    let edit = Edit::random(&mut random, &mut next_id);
                    edit.stage(&mut transaction).await;
                    edit.apply(&mut model);
                }
                fixture.commit(transaction).await;
            }
        }
        match stale_transaction.commit().await {
            Ok(committed) if committed.snapshot_id.is_some() => concurrent.apply(&mut model),
            Ok(_) => {}
            Err(error) => assert!(
                error.is_conflict() && !matches!(concurrent, Edit::Append(_)) || rolled_back,
                "{context}: {error}"
            ),
        }
        fixture.reload().await;
        assert_eq!(fixture.rows().await, text(&model), "{context}: {concurrent:?}");
        let ids = row_ids(&fixture).await;
        assert_eq!(ids.values().collect::<BTreeSet<_>>().len(), ids.len(), "{context}");
        assert!(
            rolled_back || ids.iter().all(|(id, row_id)| ids_before.get(id).is_none_or(|old| old == row_id)),
            "{context}"
        );
    }
    assert_eq!(fixture.orphans().await, [""; 0], "seed {seed}");
    fixture.expire_all().await;
    remove_orphans(
        &fixture.table,
        &OrphanOptions { older_than_ms: Some(i64::MAX), force: true, dry_run: false },
    )
    .await
    .unwrap();
    assert_eq!(check(fixture.table.stored(), CheckLevel::Rows).await.unwrap().problems, [], "seed {seed}");
    if let Some(tagged) = tagged {
        assert_eq!(fixture.rows_at(At::Ref("q".into())).await, text(&tagged), "seed {seed}");
    }
}

/// `FIRN_SEEDS` sets the number of rounds.
#[tokio::test(flavor = "multi_thread")]
async fn random_histories_agree_with_a_model() {
    let rounds = std::env::var("FIRN_SEEDS").map_or(1, |rounds| rounds.parse().unwrap());
    for (seed, (version, mode)) in (0..rounds * MODES.len() as u64).zip(MODES.iter().cycle()) {
        run_history(seed, *version, mode).await;
    }
}
