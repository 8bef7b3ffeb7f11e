//! Every type in every `--format`, and round trips through `firn append`.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::Sandbox;

const COLUMNS: &str = "(b BOOLEAN, i INT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(38,10), day DATE, t TIME,
    ts TIMESTAMP, tz TIMESTAMPTZ, ns TIMESTAMP_NS, tzns TIMESTAMPTZ_NS, s STRING, u UUID, fx fixed[2], bin BINARY,
    v VARIANT, g GEOMETRY, gg GEOGRAPHY, st STRUCT<v: VARIANT, g: GEOMETRY, d: DOUBLE>, xs ARRAY<DATE>,
    mp MAP<INT, ARRAY<BINARY>>)";

/// Rows exactly as `--format jsonl` must print them.
const ROWS: [&str; 3] = [
    concat!(
        r#"{"b":true,"i":-2147483648,"l":9223372036854775807,"f":0.1,"d":"NaN","#,
        r#""m":-1234567890123456789012345678.0123456789,"day":"1969-12-31","t":"23:59:59.999999","#,
        r#""ts":"0001-01-01T00:00:00.000000","tz":"9999-12-31T23:59:59.000001+00:00","#,
        r#""ns":"1969-12-31T23:59:59.999999999","tzns":"2024-02-29T12:00:00.000000001+00:00","#,
        r#""s":" a,\"b\"\n\u001b;é ","u":"f79c3e09-677c-4bbd-a479-3f349cb785e7","fx":"00ff","bin":"c0ffee","#,
        r#""v":{"a":[1,null,"x"],"n":12345678901234567890.5},"g":"POINT (1 2)","gg":"LINESTRING (0 0, 1 1)","#,
        r#""st":{"v":"text","g":"POINT EMPTY","d":"-Infinity"},"xs":["2024-01-31",null],"mp":{"1":["00"],"2":null}}"#,
    ),
    concat!(
        r#"{"b":false,"i":0,"l":0,"f":"Infinity","d":-0.0,"m":0.0000000001,"day":"+10000-01-01","t":null,"ts":null,"#,
        r#""tz":null,"ns":null,"tzns":null,"s":"","u":null,"fx":null,"bin":"","v":"","g":null,"gg":null,"#,
        r#""st":{"v":null,"g":null,"d":null},"xs":[],"mp":{}}"#,
    ),
    concat!(
        r#"{"b":null,"i":null,"l":null,"f":null,"d":null,"m":null,"day":null,"t":null,"ts":null,"tz":null,"ns":null,"#,
        r#""tzns":null,"s":null,"u":null,"fx":null,"bin":null,"v":null,"g":null,"gg":null,"st":null,"xs":null,"mp":null}"#,
    ),
];

fn create_table_with_all_types() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_sql(&format!("CREATE TABLE t {COLUMNS}"));
    sandbox.run_ok(&["append", "t", &sandbox.write_file("rows.jsonl", ROWS.join("\n"))]);
    sandbox
}

fn scan_as_jsonl(sandbox: &Sandbox, table: &str) -> Vec<String> {
    sandbox.run_ok(&["scan", table, "--format", "jsonl"]).lines().map(String::from).collect()
}

#[test]
fn jsonl_is_valid_json_with_nulls_and_full_precision() {
    let sandbox = create_table_with_all_types();
    assert_eq!(scan_as_jsonl(&sandbox, "t"), ROWS);
    assert_eq!(sandbox.run_sql("SELECT * FROM t").lines().collect::<Vec<_>>(), ROWS);
    assert!(ROWS.iter().all(|row| serde_json::from_str::<Value>(row).is_ok()));
}

#[test]
fn scan_output_round_trips_through_append() {
    let sandbox = create_table_with_all_types();
    for format in ["csv", "arrow", "parquet"] {
        let printed = sandbox.build_command(&["scan", "t", "--format", format]).output().unwrap();
        let copy = format!("from_{format}");
        sandbox.run_sql(&format!("CREATE TABLE {copy} {COLUMNS}"));
        let run = sandbox.run_with_stdin(&["append", &copy], &printed.stdout);
        assert_eq!(scan_as_jsonl(&sandbox, &copy), ROWS, "{format}: {}", run.stderr);
    }
}

#[test]
fn csv_distinguishes_null_from_empty_string() {
    let query = "SELECT NULL AS a, '' AS \"b,c\", 'x\"y' AS d, 1.50 AS e, [1, 2] AS f";
    assert_eq!(
        Sandbox::new().run_ok(&["sql", "--format", "csv", query]),
        "a,\"b,c\",d,e,f\n,\"\",\"x\"\"y\",1.50,\"[1,2]\"\n"
    );
}

#[test]
fn table_is_aligned_and_escapes_control_characters() {
    let query =
        "SELECT * FROM (VALUES (1, '日本'), (1000, 'a' || chr(27) || chr(10)), (NULL, NULL)) AS t(n, s)";
    let expected = "\
+------+-----------+
|    n | s         |
+------+-----------+
|    1 | 日本      |
| 1000 | a\\u{1b}\\n |
| NULL | NULL      |
+------+-----------+
";
    assert_eq!(Sandbox::new().run_ok(&["sql", query]), expected);
}

#[test]
fn table_widens_for_later_rows_without_truncation() {
    let sandbox = Sandbox::new();
    let long = "y".repeat(500);
    sandbox.run_ok(&[
        "append",
        "t",
        "--create",
        &sandbox.write_file("t.csv", format!("s\n{}{long}\n", "x\n".repeat(1500))),
    ]);
    let printed = sandbox.run_ok(&["scan", "t"]);
    assert!(printed.starts_with("+---+\n| s |\n+---+\n| x |\n"));
    assert!(printed.contains(&format!("| {long} |\n")));
    assert_eq!(printed.lines().filter(|line| line.starts_with("| x")).count(), 1500);
}

#[test]
fn arrow_types_outside_iceberg_are_printed() {
    let query = "SELECT INTERVAL '2' DAY AS i, arrow_cast('a', 'Dictionary(Int8, Utf8)') AS d, arrow_cast(7, 'UInt8') AS u";
    assert_eq!(Sandbox::new().run_sql(query), "{\"i\":\"2 days\",\"d\":\"a\",\"u\":7}\n");
}

#[test]
fn broken_pipe_is_silent_unless_statements_remain() {
    let sandbox = Sandbox::new();
    sandbox.run_ok(&[
        "append",
        "t",
        "--create",
        &sandbox.write_file("t.csv", format!("s\n{}", "0123456789abcdef\n".repeat(30_000))),
    ]);
    let read_one_line_and_close = |args: &[&str]| {
        let mut child = sandbox.build_command(args).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).skip_until(0x0a).unwrap();
        let output = child.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    for format in ["table", "csv", "jsonl"] {
        assert_eq!(
            read_one_line_and_close(&["scan", "t", "--format", format]),
            (Some(0), String::new()),
            "{format}"
        );
    }
    let (status, message) = read_one_line_and_close(&["sql", "SELECT * FROM t; DELETE FROM t"]);
    assert!(status == Some(1) && message.contains("the script stopped"), "{message}");
}

#[test]
fn random_strings_and_nested_values_round_trip() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = || {
        let length = random.usize(..4) * random.usize(..30);
        let alphabet_size = random.usize(1..12);
        let character =
            || ['a', 'é', '日', ' ', ',', '"', '\\', '\n', '\u{1}', ';', '|'][random.usize(..alphabet_size)];
        let text: String = std::iter::repeat_with(character).take(length).collect();
        (random.u8(..8) > 0).then_some(text)
    };
    let row = |id: i64| {
        let list: Vec<_> = (0..id % 4).map(|_| json!({ "t": text() })).collect();
        let nested = text().map(|key| json!({ "list": list, "map": { key: text() } }));
        json!({ "a_name_that_is_longer_than_the_copy_size_of_the_encoder": (id - 1250).pow(5), "s": text(), "n": nested })
    };
    let rows: Vec<_> = (0..2500).map(row).collect();
    let sandbox = Sandbox::new();
    let columns = "(a_name_that_is_longer_than_the_copy_size_of_the_encoder BIGINT, s STRING,
        n STRUCT<list: ARRAY<STRUCT<t: STRING>>, map: MAP<STRING, STRING>>)";
    sandbox.run_sql(&format!("CREATE TABLE t {columns}; CREATE TABLE copy {columns}"));
    let lines: Vec<_> = rows.iter().map(ToString::to_string).collect();
    sandbox.run_ok(&["append", "t", &sandbox.write_file("in.jsonl", lines.join("\n"))]);
    sandbox.run_ok(&["scan", "t", "-o", "out.csv"]);
    sandbox.run_ok(&["append", "copy", "out.csv"]);
    for table in ["t", "copy"] {
        let printed: Vec<Value> =
            scan_as_jsonl(&sandbox, table).iter().map(|line| line.parse().unwrap()).collect();
        assert_eq!(printed.len(), rows.len());
        printed.iter().zip(&rows).for_each(|(printed, row)| assert_eq!(printed, row, "{table}"));
    }
}

#[test]
fn random_numbers_and_times_match_rust_and_chrono_formatting() {
    let mut random = fastrand::Rng::with_seed(11);
    let row = |number: i64| {
        let long = random.i64(..) >> random.u32(..64);
        let [fine, cents] =
            [(10_i128.pow(random.u32(..38)), 20), (i128::from(long).abs() + 1, 2)].map(|(limit, scale)| {
                let unscaled = random.i128(1 - limit..limit);
                let unit = 10_i128.pow(scale);
                let sign = if unscaled < 0 { "-" } else { "" };
                let scale = scale as usize;
                format!("{sign}{}.{:0scale$}", unscaled.abs() / unit, unscaled.abs() % unit)
            });
        // The first rows are every day from 1900, which is no leap year, into 1904, which is.
        let days = if number < 1600 {
            number - 25_567
        } else {
            random.i64(-90_000_000..90_000_000) >> random.u32(..16)
        };
        let day = chrono::NaiveDate::from_epoch_days(days as i32).unwrap();
        let time = chrono::DateTime::from_timestamp_nanos(long).format("%FT%T%.9f");
        format!("{long},{fine},{cents},{day},{time}\n")
    };
    let rows = String::from("l,fine,cents,day,t\n") + &(0..4000).map(row).collect::<String>();
    let sandbox = Sandbox::new();
    sandbox.run_sql(
        "CREATE TABLE t (l BIGINT, fine DECIMAL(38, 20), cents DECIMAL(22, 2), day DATE, t TIMESTAMP_NS)",
    );
    sandbox.run_ok(&["append", "t", &sandbox.write_file("rows.csv", &rows)]);
    let printed = sandbox.run_ok(&["scan", "t", "--format", "csv"]);
    assert_eq!(printed.len(), rows.len());
    printed.lines().zip(rows.lines()).for_each(|(printed, row)| assert_eq!(printed, row));
}
