//! Tries an ALTER on a metadata file: `cargo run -p firn-evolution -F sql --example validate_alter FILE CLAUSES`.

use firn_evolution::spec::{TableMetadata, sql::Parser};
use firn_evolution::{evolve, impact, sql::parse_changes};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [file, clauses] =
        [1, 2].map(|n| std::env::args().nth(n).ok_or("expected a metadata file and ALTER clauses"));
    let report = validate(&std::fs::read(file?)?, &clauses?)?;
    print!("{report}");
    Ok(())
}

pub(crate) fn validate(metadata: &[u8], clauses: &str) -> firn_evolution::Result<String> {
    let table = TableMetadata::from_json(metadata)?;
    let evolution = evolve(&table, &Parser::parse_all(clauses, parse_changes)?)?;
    let changes = impact(&table, evolution.metadata(), &[]).changes;
    Ok(changes.iter().map(|change| format!("{}: {}\n", change.difference, change.class())).collect())
}
