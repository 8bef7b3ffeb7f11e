//! CSV as people and spreadsheets save it.

use firn_formats::{Encoding, Header, TotalRow};

use crate::fixture::{ReadFixture, assert_contains, get_load_error, load_rows};

const COLUMNS: &str = "id: BIGINT, name: STRING, city: STRING";

#[tokio::test]
async fn dialect_variants_load_like_a_canonical_file() {
    let encode_utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let variants: [Vec<u8>; _] = [
        "id,name,city\n1,\"Zoë, B\",Bern\n2,Al,Rome\n".into(),
        "\u{feff}id,name,city\r\n1,\"Zoë, B\",Bern\r\n2,Al,Rome".into(),
        "id,name,city\r1,\"Zoë, B\",Bern\r2,Al,Rome\r".into(),
        "id;name;city\n1;Zoë, B;Bern\n2;Al;Rome\n".into(),
        "sep=;\nid;name;city\n1;Zoë, B;Bern\n2;Al;Rome\n".into(),
        "id|name|city\n1|Zoë, B|Bern\n2|Al|Rome\n".into(),
        encode_utf16("\u{feff}id\tname\tcity\r\n1\tZoë, B\tBern\r\n2\tAl\tRome\r\n"),
        "id, name, city\n1, \"Zoë, B\", Bern\n2, Al, Rome\n".into(),
        "\"id\",\"name\",\"city\"\n\"1\",\"Zoë, B\",\"Bern\"\n\"2\",\"Al\",\"Rome\"\n".into(),
        "id ,name ,city \n 1 ,\"Zoë, B\",Bern\n2,Al,Rome\n".into(),
        "\nid,name,city\n\n1,\"Zoë, B\",Bern\n   \n,,\n2,Al,Rome\n,,\n\n".into(),
        "id,name,city,\n1,\"Zoë, B\",Bern,\n2,Al,Rome,\n".into(),
        "# Made by hand\n# id, name, city\nid,name,city\n1,\"Zoë, B\",Bern\n2,Al,Rome\n".into(),
        "Customers\n\nid,name,city\n1,\"Zoë, B\",Bern\n2,Al,Rome\n".into(),
        "Customers, by city;;\nExported;2024-01-31;\n;;\nid;name;city\n1;Zoë, B;Bern\n2;Al;Rome\n".into(),
    ];
    for bytes in variants {
        let text = String::from_utf8_lossy(&bytes);
        let expected = ["1|Zoë, B|Bern", "2|Al|Rome"];
        assert_eq!(load_rows(COLUMNS, &bytes).await, expected, "{text}");
        let created = ReadFixture::new();
        created.load_bytes(&bytes).await;
        assert_eq!(created.format_columns(), "id BIGINT, name STRING, city STRING", "{text}");
        assert_eq!(created.format_rows(), expected, "{text}");
    }
}

#[tokio::test]
async fn columns_match_by_name_in_any_case_and_order() {
    assert_eq!(load_rows(COLUMNS, "CITY,Id\nBern,1\n").await, ["1|NULL|Bern"]);
}

#[tokio::test]
async fn an_empty_field_is_null_and_a_quoted_one_is_empty_text() {
    assert_eq!(load_rows(COLUMNS, "id,name,city\n\"\",\"\",\n").await, ["NULL||NULL"]);
}

#[tokio::test]
async fn text_keeps_its_quotes_spaces_and_line_ends() {
    let csv = "id,name,city\n1,5\" nail, x \n2,\"a\"\"b\",\"c\r\nd\"\n3,\"Al\" Y,NA\n";
    assert_eq!(load_rows(COLUMNS, csv).await, ["1|5\" nail| x ", "2|a\"b|c\r\nd", "3|\"Al\" Y|NA"]);
}

#[tokio::test]
async fn an_invalid_value_is_reported_with_input_line_row_and_column() {
    let message = get_load_error("id: INT, name: STRING", "id,name\n1,\"a\nb\"\n\n5000000000,c\n").await;
    assert_contains(&message, &["in:5: row 2, column id: \"5000000000\"", "out of range"]);
}

#[tokio::test]
async fn no_value_is_rounded() {
    for (ty, text) in [
        ("DECIMAL(9,2)", "1.005"),
        ("INT", "1.5"),
        ("FLOAT", "16777217"),
        ("TIMESTAMP", "2024-01-31 00:00:00.000000001"),
        ("DATE", "2024-01-31 12:00:00"),
    ] {
        assert_contains(
            &get_load_error(&format!("v: {ty}"), format!("v\n{text}\n")).await,
            &["row 1, column v", text],
        );
    }
}

#[tokio::test]
async fn malformed_rows_are_rejected_with_their_line() {
    assert_contains(
        &get_load_error(COLUMNS, "id,name,city\n1,a,b\n2,a\n").await,
        &["in:3:", "has 2 fields", "expected 3"],
    );
    assert_contains(
        &get_load_error(COLUMNS, "id,name,city\n1,a,b,c\n").await,
        &["in:2:", "has 4 fields", "quote a field"],
    );
    assert_contains(
        &get_load_error(COLUMNS, "id,name,city\n1,a,\"b\n2,c,d\n").await,
        &["in:2:", "no closing quote"],
    );
    assert_contains(
        &get_load_error(COLUMNS, "id,name,city\n1,a,\"b\n2,c,\"d\"\n").await,
        &["in:2:", "after its closing quote"],
    );
    assert_contains(&get_load_error(COLUMNS, "id,name,name\n1,a,b\n").await, &["\"name\" twice"]);
}

#[tokio::test]
async fn a_legacy_encoding_must_be_specified() {
    let mut fixture = ReadFixture::with_columns(COLUMNS);
    let latin = b"id,name\n1,Zo\xeb\n";
    assert_contains(&fixture.get_load_error(latin).await, &["in:2:", "`encoding`"]);
    fixture.options.encoding = Encoding::for_label(b"windows-1252");
    fixture.load_bytes(latin).await;
    assert_eq!(fixture.format_rows(), ["1|Zoë|NULL"]);
}

#[tokio::test]
async fn the_header_line_can_be_specified() {
    let mut fixture = ReadFixture::new();
    fixture.options.header = Header::Line(2);
    fixture.load_bytes("Region,Sales\ncountry,2024\nCH,5\n").await;
    assert_eq!(fixture.format_columns(), "country STRING, 2024 BIGINT");
}

#[tokio::test]
async fn skipped_lines_are_reported() {
    let warnings =
        ReadFixture::with_columns(COLUMNS).load_bytes("Title\nid,name,city\n1,a,b\n,,\n").await.join("\n");
    assert_contains(&warnings, &["took line 2 for the header", "empty rows (1)"]);
}

#[tokio::test]
async fn empty_rows_can_be_kept() {
    let mut fixture = ReadFixture::with_columns("name: STRING");
    fixture.options.keep_empty_rows = true;
    fixture.load_bytes("name\r\n\r\na\r\n\r\n").await;
    assert_eq!(fixture.format_rows(), ["NULL", "NULL", "a"]);
}

#[tokio::test]
async fn a_column_without_a_name_is_kept_if_it_has_values() {
    let fixture = ReadFixture::new();
    fixture.load_bytes(",name\n0,Al\n1,Bo\n").await;
    assert_eq!(fixture.format_columns(), "column_1 BIGINT, name STRING");
}

#[tokio::test]
async fn fields_may_contain_json_wkt_and_hexadecimal() {
    let columns = "s: STRUCT<a: INT>, v: VARIANT, g: GEOMETRY, b: BINARY";
    let csv = "s,v,g,b\n\"{\"\"a\"\":1}\",\"[1,null]\",POINT (1 2),00ff\n,null,,\n";
    assert_eq!(load_rows(columns, csv).await, ["NULL|null|NULL|NULL", "{a: 1}|[1,null]|POINT (1 2)|00ff"]);
}

#[tokio::test]
async fn where_every_field_is_quoted_an_empty_one_is_null() {
    assert_eq!(load_rows(COLUMNS, "\"id\",\"name\"\n\"1\",\"\"\n\"\",\"\"\n").await, ["1|NULL|NULL"]);
}

#[tokio::test]
async fn a_row_of_units_causes_a_warning() {
    let warnings = ReadFixture::new().load_bytes("item,zip,price\n,,EUR\na,00123,1\nb,90210,2\n").await;
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_contains(&warnings[0], &["price became a string because of \"EUR\" on line 2"]);
}

#[tokio::test]
async fn a_total_row_is_rejected_unless_an_option_skips_or_keeps_it() {
    let csv = "item,price\na,1\nb,2\nTotal:,3\n";
    assert_contains(&ReadFixture::new().get_load_error(csv).await, &["in:4:", "\"Total:\"", "`total_row`"]);
    for (action, expected) in [(TotalRow::Skip, "a|1 b|2"), (TotalRow::Keep, "Total:|3 a|1 b|2")] {
        let mut fixture = ReadFixture::new();
        fixture.options.total_row = Some(action);
        fixture.load_bytes(csv).await;
        assert_eq!(fixture.format_rows().join(" "), expected);
    }
    assert_eq!(load_rows("f: STRING, g: STRING", "f,g\nmin,a\nsum,b\n").await, ["min|a", "sum|b"]);
}

#[tokio::test]
async fn a_header_that_is_too_short_is_not_taken_for_a_title() {
    for csv in ["name\nSmith; Al\nDoe; Bo\n", "a,b\nx,y,z\nu,v,w\n"] {
        assert_contains(&ReadFixture::new().get_load_error(csv).await, &["in:2:", "`delimiter` or `header`"]);
    }
}

#[tokio::test]
async fn declared_column_names_identify_the_header() {
    assert_eq!(load_rows(COLUMNS, "Customers\nname,city\nAl,Bern\n").await, ["NULL|Al|Bern"]);
}

#[tokio::test]
async fn a_title_as_wide_as_the_data_is_detected_by_the_blank_line_after_it() {
    let fixture = ReadFixture::new();
    assert_contains(
        &fixture.load_bytes("Report,2024\n\nid,name\n1,x\n2,y\n").await.concat(),
        &["took line 3"],
    );
    assert_eq!(fixture.format_columns(), "id BIGINT, name STRING");

    for ambiguous in ["Report,Sales\n\nid,name\n1,x\n", "Report,2024\n\ncity,name\nBern,x\n"] {
        assert_contains(&ReadFixture::new().get_load_error(ambiguous).await, &["Line(1) or Line(3)"]);
    }
    let fixture = ReadFixture::new();
    fixture.load_bytes("name,city\n\nAl,Bern\nBo,Rome\n").await;
    assert_eq!(fixture.format_rows(), ["Al|Bern", "Bo|Rome"]);
}
