//! Corrupts each file in turn and classifies the outcome of reading the table.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display, Formatter};

use fastrand::Rng;

use super::fixture::Fixture;
use super::scan::block_on;
use super::target_file::{FileKind, TargetFile};

#[derive(Debug)]
pub(super) enum ReadFailure {
    Error(String),
    /// A panic, timeout or abort.
    Crash(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CorruptionKind {
    Truncation,
    ProtectedFlip,
    UnprotectedFlip,
}

impl CorruptionKind {
    fn worst_allowed_outcome(self) -> ReadOutcome {
        if self == Self::UnprotectedFlip { ReadOutcome::DifferentRows } else { ReadOutcome::ErrorNamingFile }
    }
}

/// Ordered by increasing severity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ReadOutcome {
    SameRows,
    ErrorNamingFile,
    OtherError,
    DifferentRows,
    Crash,
}

#[derive(Default)]
pub(super) struct OutcomeCounts {
    /// The count of each allowed outcome, indexed by `ReadOutcome`.
    counts: BTreeMap<(FileKind, CorruptionKind), [u64; 4]>,
    pub(super) failures: Vec<String>,
}

impl OutcomeCounts {
    pub(super) fn corrupt_and_read<T: PartialEq + Debug>(
        &mut self,
        fixture: &Fixture,
        flip_count: usize,
        rng: &mut Rng,
        read: impl Fn() -> Vec<Result<T, ReadFailure>>,
    ) {
        let expected: Vec<T> =
            read().into_iter().map(|rows| rows.expect("the intact table is readable")).collect();
        for target in &fixture.targets {
            for (corruption, description, bytes) in generate_corrupt_copies(target, flip_count, rng) {
                block_on(fixture.overwrite_file(target, &bytes));
                let outcomes = read()
                    .into_iter()
                    .zip(&expected)
                    .map(|(result, expected)| classify_result(result, expected, target));
                match outcomes.max().unwrap() {
                    (outcome, _) if outcome <= corruption.worst_allowed_outcome() => {
                        self.counts.entry((target.kind, corruption)).or_default()[outcome as usize] += 1;
                    }
                    (_, message) => {
                        self.failures.push(format!("{} {description}: {message}", target.location))
                    }
                }
            }
            block_on(fixture.overwrite_file(target, &target.bytes));
        }
    }
}

fn classify_result<T: PartialEq>(
    result: Result<T, ReadFailure>,
    expected: &T,
    target: &TargetFile,
) -> (ReadOutcome, String) {
    match result {
        Ok(rows) if rows == *expected => (ReadOutcome::SameRows, String::new()),
        Ok(_) => (ReadOutcome::DifferentRows, "the read returned different rows".into()),
        Err(ReadFailure::Error(message)) if message.contains(&target.location) => {
            (ReadOutcome::ErrorNamingFile, message)
        }
        Err(ReadFailure::Error(message)) => (ReadOutcome::OtherError, message),
        Err(ReadFailure::Crash(message)) => (ReadOutcome::Crash, message),
    }
}

fn generate_corrupt_copies(
    target: &TargetFile,
    flip_count: usize,
    rng: &mut Rng,
) -> impl Iterator<Item = (CorruptionKind, String, Vec<u8>)> {
    let bytes = &target.bytes;
    let mut lengths = rng.choose_multiple(0..bytes.len(), flip_count / 10);
    lengths.extend([0, bytes.len() - 1]);
    if matches!(target.kind, FileKind::ManifestList | FileKind::Manifest | FileKind::AvroWithoutChecksum) {
        // An Avro file that is truncated after its header or after a block is still well formed.
        let ends_block = |length: &usize| bytes[..*length].ends_with(&bytes[bytes.len() - 16..]);
        lengths.extend((0..bytes.len()).filter(ends_block));
    }
    lengths.sort_unstable();
    lengths.dedup();
    let truncate = move |length| {
        (CorruptionKind::Truncation, format!("truncated to {length} bytes"), bytes[..length].to_vec())
    };
    let flip = move |bit: usize| {
        let mut flipped = bytes.to_vec();
        flipped[bit / 8] ^= 1 << (bit % 8);
        let is_protected = target.protected_ranges.iter().any(|range| range.contains(&(bit / 8)));
        let corruption =
            if is_protected { CorruptionKind::ProtectedFlip } else { CorruptionKind::UnprotectedFlip };
        (corruption, format!("with bit {} of byte {} flipped", bit % 8, bit / 8), flipped)
    };
    lengths
        .into_iter()
        .map(truncate)
        .chain(rng.choose_multiple(0..bytes.len() * 8, flip_count).into_iter().map(flip))
}

impl Display for OutcomeCounts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:44}   same rows  file named other error  other rows", "")?;
        self.counts.iter().try_for_each(|((kind, corruption), counts)| {
            let corruption = ["truncation", "protected flip", "unprotected flip"][*corruption as usize];
            writeln!(
                f,
                "{:22}{corruption:22}{}",
                kind.name(),
                counts.map(|count| format!("{count:12}")).concat()
            )
        })
    }
}
