//! Lazy parsing of metadata files, compared with an eager parse by serde.

use firn_spec::{FormatVersion, LAST_ADDED, TableMetadata, Update};
use serde_json::{Value as Json, json};

use crate::metadata::{build_v2_json, columns, read};
use crate::{assert_error_contains, schema, snapshot};

/// Columns are added, dropped, renamed, widened and moved at random.
fn generate_evolved_json(rng: &mut fastrand::Rng) -> Json {
    let field = |id: i32| json!({"id": id, "name": format!("c{id}"), "required": false, "type": "int"});
    let (mut fields, mut schemas): (Vec<_>, Vec<_>) = (vec![field(1), field(2)], Vec::new());
    for id in 0..12 {
        let index = rng.usize(..fields.len());
        match rng.u8(..6) {
            0 if fields.len() > 1 => drop(fields.remove(index)),
            1 => fields[index]["name"] = json!(format!("\"}},é{id}")),
            2 => fields[index]["type"] = json!("long"),
            3 => rng.shuffle(&mut fields),
            _ => fields.insert(index, field(id + 3)),
        }
        schemas.push(json!({"type": "struct", "schema-id": id, "fields": fields}));
    }
    let mut json = build_v2_json();
    json["schemas"] = schemas.into();
    json["snapshots"][0]["summary"]["note"] = json!("a \"quoted\" word");
    json["snapshots"][1]["x-vendor"] = json!([1]);
    json
}

#[test]
fn schemas_and_snapshots_round_trip_with_any_whitespace() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let json = generate_evolved_json(&mut rng);
        for text in [json.to_string(), format!("\r\n{json:#}\t").replace(':', " :")] {
            let (table, expected) =
                (TableMetadata::from_json(text.as_bytes()).unwrap(), text.parse::<Json>().unwrap());
            assert_eq!(serde_json::to_value(&table).unwrap(), expected);
            assert_eq!(serde_json::from_slice::<Json>(&table.to_json().unwrap()).unwrap(), expected);
        }
    }
}

#[test]
fn lazy_and_eager_parsing_agree_on_corrupted_bytes() {
    let mut rng = fastrand::Rng::with_seed(2);
    let text = generate_evolved_json(&mut rng).to_string().into_bytes();
    let mut rejected_count = 0;
    for _ in 0..1000 {
        let mut corrupted = text.clone();
        let index = rng.usize(..text.len());
        match rng.u8(..3) {
            0 => corrupted[index] ^= 1 << rng.u8(..7),
            1 => drop(corrupted.remove(index)),
            _ => corrupted.insert(index, rng.choice(*b"{}[],:\"\\ \x0c0-.").unwrap()),
        }
        let as_json = |table: TableMetadata| serde_json::to_value(table).unwrap();
        let eager = serde_json::from_slice::<TableMetadata>(&corrupted).ok().map(as_json);
        let lazy = TableMetadata::from_json(&corrupted).ok();
        let rewritten =
            lazy.as_ref().map(|table| TableMetadata::from_json(&table.to_json().unwrap()).unwrap());
        assert_eq!(
            [lazy.map(as_json), rewritten.map(as_json)],
            [eager.clone(), eager.clone()],
            "at byte {index}"
        );
        rejected_count += usize::from(eager.is_none());
    }
    assert!((500..1000).contains(&rejected_count), "{rejected_count}");
}

#[test]
fn unused_schemas_and_snapshots_are_validated() {
    for (pointer, value, expected_message) in [
        ("/schemas/0/fields/1/type", json!("datum"), "\"datum\" is not a type"),
        ("/snapshots/1/summary/operation", json!(7), "expected a string at line 1"),
    ] {
        let mut json = build_v2_json();
        *json.pointer_mut(pointer).unwrap() = value;
        assert_error_contains(read(&json), expected_message);
    }
}

#[test]
fn commit_preserves_the_json_of_unchanged_entries() {
    let text = format!("{:#}", build_v2_json());
    let table = TableMetadata::from_json(text.as_bytes()).unwrap();
    let updates = [
        Update::AddSchema { schema: schema(&[("b", "long")]) },
        Update::SetCurrentSchema { schema_id: LAST_ADDED },
        Update::AddSnapshot { snapshot: snapshot(&table, 4, 4000) },
        Update::RemoveSnapshots { snapshot_ids: vec![2] },
    ];
    let written = String::from_utf8(table.apply(&updates).unwrap().to_json().unwrap()).unwrap();
    for fragment in ["\"name\": \"gone\"", "\"timestamp-ms\": 1000"] {
        assert!(written.contains(fragment), "{written}");
    }
    let next = TableMetadata::from_json(written.as_bytes()).unwrap();
    assert_eq!(next.snapshots().iter().map(|snapshot| snapshot.snapshot_id).collect::<Vec<_>>(), [1, 3, 4]);
    assert_eq!((next.schemas().len(), &*next.current_schema().fields()[0].name), (3, "b"));
}

#[test]
fn an_upgrade_from_version_1_gives_every_schema_its_id() {
    let mut json = build_v2_json();
    json["format-version"] = json!(1);
    json["schemas"][0] = json!({"type": "struct", "fields": columns(0, &[(1, "a", "int")])["fields"]});
    let upgrade = Update::UpgradeFormatVersion { format_version: FormatVersion::V2 };
    let written = read(&json).unwrap().apply(&[upgrade]).unwrap().to_json().unwrap();
    assert_eq!(serde_json::from_slice::<Json>(&written).unwrap()["schemas"][0]["schema-id"], 0);
}
