//! Faults, crashes, contention and containment.

#[cfg(unix)]
mod containment;

use firn_soak::contention::{self, Backend};
use firn_soak::{crashes, faults};

const SOAK: &str = env!("CARGO_BIN_EXE_soak");

fn run_crashes(options: crashes::Options) {
    crashes::run(1, &crashes::Options { program: Some(SOAK.into()), ..options });
}

fn run_contention(backend: Backend, steps: usize) {
    contention::run(
        2,
        &contention::Options { backends: vec![backend], processes: 16, steps, program: Some(SOAK.into()) },
    );
}

#[test]
fn operations_are_atomic_when_a_store_request_fails() {
    faults::run(1, &faults::Options { one_in: 200, server: None, only: Some("store".into()) });
}

#[test]
fn operations_are_atomic_when_a_rest_request_is_repeated() {
    faults::run(1, &faults::Options { one_in: 100, server: None, only: Some("repeats".into()) });
}

#[test]
#[ignore = "needs servers: see interop/servers.py"]
fn operations_are_atomic_when_a_server_connection_drops() {
    for server in ["postgres", "rest"] {
        faults::run(1, &faults::Options { one_in: 4, server: Some(server.into()), only: None });
    }
}

#[test]
fn commit_is_atomic_when_the_writer_is_killed() {
    run_crashes(crashes::Options { kills: 6, ..Default::default() });
}

#[cfg(unix)]
#[test]
fn full_disk_is_reported_and_corrupts_nothing() {
    run_crashes(crashes::Options { full_disks: 5, no_mount: true, ..Default::default() });
}

#[cfg(unix)]
#[test]
#[ignore = "needs the firn command: set FIRN"]
fn commit_is_atomic_when_the_command_is_interrupted() {
    run_crashes(crashes::Options {
        interrupts: 15,
        firn: Some(std::env::var_os("FIRN").unwrap().into()),
        ..Default::default()
    });
}

#[test]
fn sixteen_processes_lose_no_commit_in_a_directory() {
    run_contention(Backend::Local, 4);
}

#[test]
fn sixteen_processes_lose_no_commit_in_sqlite() {
    run_contention(Backend::Sqlite, 3);
}

#[test]
#[ignore = "needs servers: see interop/servers.py"]
fn sixteen_processes_lose_no_commit_on_servers() {
    for backend in [Backend::S3, Backend::Postgres, Backend::Rest] {
        run_contention(backend, 6);
    }
}
