"""The example that plans a scan in one process and reads it in others. `cargo test` builds it beside `firn`."""

import re
import subprocess


def test_tasks_keep_their_deletes_and_schema_in_another_process(firn):
    firn.sql("create table t (n int) tblproperties ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')")
    for start in range(0, 400, 100):
        firn.sql(f"insert into t select value from range({start}, {start + 100})")
    firn.sql("alter table t alter column n type bigint; delete from t where n % 10 = 0")

    example = firn.binary.parent / "examples/distributed"
    output = subprocess.run([example, firn.directory("t")], check=True, capture_output=True, text=True).stdout
    workers = re.findall(r"process (\d+) read (\d+) rows from (\d+) files", output)
    assert len({process for process, _, _ in workers}) == 2
    assert [(rows, files) for _, rows, files in workers] == [("180", "2")] * 2
