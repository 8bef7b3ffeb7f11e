//! Applying the difference between two schemas to the first gives the second.

use fastrand::Rng;
use firn_evolution::{Change, Error, changes_between, diff, evolve, faults};
use firn_spec::{Field, FieldId, Schema, TableMetadata};

use crate::random;

/// Returns the fields with IDs above `last_id` zeroed, because fields that were added and dropped consume IDs.
fn comparable(schema: &Schema, last_id: FieldId) -> (Vec<Field>, Vec<String>) {
    fn zero_new_ids(fields: &mut [Field], last_id: FieldId) {
        for field in fields {
            field.id = if field.id > last_id { 0 } else { field.id };
            zero_new_ids(field.ty.children_mut(), last_id);
        }
    }
    let mut fields = schema.fields().to_vec();
    zero_new_ids(&mut fields, last_id);
    (
        fields,
        schema.identifier_field_ids().iter().map(|id| schema.path_of(*id).unwrap().to_string()).collect(),
    )
}

#[cfg(feature = "sql")]
fn round_trip_through_sql(changes: Vec<Change>) -> Vec<Change> {
    if changes.is_empty() {
        changes
    } else {
        crate::support::parse_clauses(&crate::support::to_strings(changes).join(", "))
    }
}

#[cfg(not(feature = "sql"))]
fn round_trip_through_sql(changes: Vec<Change>) -> Vec<Change> {
    changes
}

fn migrate(table: &TableMetadata, to: &Schema, seed: u64) -> Result<(), Error> {
    let changes = round_trip_through_sql(changes_between(table, table.current_schema(), to));
    assert_eq!(changes.is_empty(), diff(table, table.current_schema(), to).is_empty(), "seed {seed}");
    let result = evolve(table, &changes)?;
    let last_id = table.highest_field_id();
    assert_eq!(
        comparable(result.metadata().current_schema(), last_id),
        comparable(to, last_id),
        "seed {seed}: {changes:#?}"
    );
    Ok(())
}

#[test]
fn applying_the_diff_of_a_random_evolution_repeats_it() {
    let mut changed = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let start = random::table(&mut rng);
        let a = random::evolved(&mut rng, &start, 12);
        let b = random::evolved(&mut rng, &a, 25);
        migrate(&a, b.current_schema(), seed).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(faults(&b), [], "seed {seed}");
        changed += usize::from(!a.current_schema().has_same_columns(b.current_schema()));
    }
    assert!(changed > 250, "the changes are mostly rejected");
}

#[test]
fn the_diff_back_to_an_earlier_schema_does_what_revert_does() {
    let mut undone = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let a = random::table(&mut rng);
        let b = random::evolved(&mut rng, &a, 15);
        let outcomes =
            (migrate(&b, a.current_schema(), seed), evolve(&b, &[Change::RevertSchema { schema_id: 0 }]));
        match outcomes {
            (Ok(()), Ok(reverted)) => {
                assert_eq!(reverted.metadata().current_schema(), a.current_schema(), "seed {seed}");
                undone += 1;
            }
            (Err(Error::IllegalPromotion { .. }), Err(Error::RevertNarrows { .. })) => {}
            (by_diff, by_revert) => panic!("seed {seed}: {by_diff:?}, but {:?}", by_revert.map(drop)),
        }
    }
    assert!(undone > 100, "too few could be undone");
}
