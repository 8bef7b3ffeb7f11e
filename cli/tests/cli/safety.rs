//! Commands that must not lose, misplace or expose data.

use crate::support::Sandbox;

const SQLITE: [&str; 2] = ["--catalog", "sqlite:///catalog.db"];

#[test]
fn future_cutoff_is_rejected() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2)");
    for args in [
        &["expire", "t", "--older-than", "2200-01-01 08:00:00"][..],
        &["expire", "t", "--older-than", "2200-01-01", "--dry-run"],
        &["gc", "t", "--older-than", "2200-01-01", "--force"],
        &["sql", "CALL system.expire_snapshots('t', now() + INTERVAL '8' HOUR)"],
        &["sql", "ALTER TABLE t EXECUTE remove_orphan_files(older_than => TIMESTAMP '2200-01-01 00:00:00')"],
    ] {
        let run = sandbox.run_firn(args);
        assert_eq!(run.status, 1, "{args:?}");
        assert!(run.stderr.contains("is UTC") && run.stderr.contains("now()"), "{}", run.stderr);
    }
    assert_eq!(sandbox.run_sql("SELECT count(*) AS n FROM t.snapshots"), "{\"n\":2}\n");
    sandbox.run_sql("CALL system.expire_snapshots('t', now())");
    assert_eq!(sandbox.run_sql("SELECT count(*) AS n FROM t.snapshots"), "{\"n\":1}\n");
}

#[test]
fn relative_write_paths_are_joined_to_the_table_location() {
    let sandbox = Sandbox::new();
    let run_firn = |args: &[&str]| sandbox.run_ok(&[&SQLITE, args].concat());
    let count_files = |directory: &str| {
        std::fs::read_dir(sandbox.path().join("warehouse/default/t").join(directory)).unwrap().count()
    };
    run_firn(&[
        "sql",
        "CREATE TABLE t TBLPROPERTIES ('write.data.path' = 'files', 'write.metadata.path' = './meta/') \
         AS SELECT 1 AS id; INSERT OVERWRITE t VALUES (2)",
    ]);
    assert_eq!(count_files("files"), 2);
    assert!(count_files("meta") > 0);
    assert!(!sandbox.path().join("files").exists() && !sandbox.path().join("meta").exists());

    sandbox.write_file("warehouse/default/t/files/0-8e6a4580-22ca-4419-b321-9f43428e5746.parquet", "orphan");
    run_firn(&["expire", "t", "--older-than", "now"]);
    run_firn(&["gc", "t", "--older-than", "now", "--force"]);
    assert_eq!(count_files("files"), 1);
    assert_eq!(run_firn(&["scan", "t", "--format", "csv"]), "id\n2\n");
}

#[test]
fn expire_and_gc_keep_the_files_of_a_registered_directory_table() {
    let sandbox = Sandbox::new();
    let run_firn = |args: &[&str]| sandbox.run_ok(&[&SQLITE, args].concat());
    let original = "warehouse/default/t/metadata/v1.metadata.json";
    sandbox.run_sql("CREATE TABLE t AS SELECT 1 AS id");
    run_firn(&[
        "sql",
        &format!("CALL system.register_table('r', '{original}'); INSERT OVERWRITE r VALUES (2)"),
    ]);
    run_firn(&["expire", "r", "--older-than", "now"]);
    run_firn(&["gc", "r", "--older-than", "now", "--force"]);
    assert_eq!(sandbox.run_ok(&["scan", original, "--format", "csv"]), "id\n1\n");

    std::fs::remove_file(sandbox.path().join(original)).unwrap();
    run_firn(&["gc", "r", "--older-than", "now", "--force"]);
    assert_eq!(std::fs::read_dir(sandbox.path().join("warehouse/default/t/data")).unwrap().count(), 1);
    run_firn(&["sql", "DROP TABLE r PURGE"]);
}

#[test]
fn secret_properties_are_redacted_and_survive_apply() {
    let sandbox = Sandbox::new();
    let create = "CREATE TABLE t (token INT) TBLPROPERTIES ('password' = 'hunter1', 's3.secret-access-key' = 'hunter2', \
                  'source' = 'postgresql://me:hunter3@db/x', 'write.metadata.metrics.column.token' = 'counts')";
    sandbox.run_sql(create);
    let changed = sandbox.write_file("changed.sql", create.replace("hunter", "hunter9"));
    for args in [
        &["sql", "SHOW TBLPROPERTIES t"][..],
        &["sql", "SHOW TBLPROPERTIES t ('password')"],
        &["sql", "SHOW CREATE TABLE t"],
        &["sql", "DESCRIBE EXTENDED t"],
        &["sql", "SELECT * FROM t.properties"],
        &["apply", &changed, "--dry-run"],
        &["apply", &changed, "--dry-run", "--format", "jsonl"],
    ] {
        let output = sandbox.run_ok(args);
        assert!(output.contains("(redacted)") && !output.contains("hunter"), "{args:?}: {output}");
    }

    let definition = sandbox.run_ok(&["sql", "SHOW CREATE TABLE t"]);
    assert!(definition.contains("'write.metadata.metrics.column.token' = 'counts'"), "{definition}");
    assert!(sandbox.run_ok(&["apply", &sandbox.write_file("shown.sql", &definition)]).contains("no change"));
    let overwrite =
        sandbox.run_firn(&["sql", "ALTER TABLE t SET TBLPROPERTIES ('password' = '*********(redacted)')"]);
    assert_eq!(overwrite.status, 1);
    sandbox.run_sql(&definition.replace("CREATE", "CREATE OR REPLACE"));
    assert!(sandbox.run_ok(&["apply", &sandbox.write_file("original.sql", create)]).contains("no change"));
}

#[cfg(target_os = "linux")]
#[test]
fn non_utf8_working_directory_is_rejected() {
    use std::os::unix::ffi::OsStrExt;

    let sandbox = Sandbox::new();
    let directory = sandbox.path().join(std::ffi::OsStr::from_bytes(b"caf\xE9"));
    std::fs::create_dir(&directory).unwrap();
    for catalog in [&[][..], &SQLITE] {
        let mut command =
            sandbox.build_command(&[catalog, &["sql", "CREATE TABLE t AS SELECT 1 AS id"]].concat());
        let output = command.current_dir(&directory).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains("caf%E9") && message.contains("not valid UTF-8"), "{message}");
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(std::fs::read_dir(sandbox.path()).unwrap().count(), 1);
    }
}
