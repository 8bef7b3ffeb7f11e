//! A string column parses as each of its values does as a literal.

use fastrand::Rng;
use firn_reader::value_at;
use firn_spec::sql::parse_type;
use firn_spec::{Field, Type, Value};
use firn_writer::conform::convert;

use super::fixture::text;

type Pattern = fn(&mut Rng) -> String;

/// Fills each `9` of a pattern with a digit, and occasionally changes or drops a character.
fn fill_pattern(random: &mut Rng, pattern: &str) -> String {
    let mut text: Vec<_> = pattern.chars().map(|c| if c == '9' { random.digit(10) } else { c }).collect();
    let at = random.usize(..text.len());
    match random.u8(..8) {
        0 => text[at] = random.choice(['/', ':', '0', '.', '-', '+', ' ', 'e', 'é']).unwrap(),
        1 => drop(text.remove(at)),
        _ => {}
    }
    text.into_iter().collect()
}

fn number(random: &mut Rng) -> String {
    let [whole, fraction] =
        [1, 0].map(|min_length| "9".repeat(random.usize(min_length..21) >> random.u8(..3)));
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{}9{whole}{point}{fraction}", if random.bool() { "-" } else { "" })
}

fn instant(random: &mut Rng) -> String {
    let day = random.choice(["9999-09-19", "2999-19-39", "1900-02-29", "2099-02-29", "1677-09-29"]).unwrap();
    let zone = random.choice(["", "Z", "+00", "-09", "+09:30", "+29:99"]).unwrap();
    if random.u8(..4) == 0 { day.into() } else { format!("{day}T{}{zone}", time(random)) }
}

fn time(random: &mut Rng) -> String {
    let clock = random.choice(["19:59:59", "29:99:99"]).unwrap();
    format!("{clock}{}", &".9999999999"[..random.usize(..11)])
}

#[test]
fn a_double_of_many_digits_is_the_nearest_one() {
    let random = &mut Rng::with_seed(2);
    let generate_number = |_| {
        let number = (1 << random.u8(..20)) as f64 * if random.u8(..9) == 0 { 1.0 } else { random.f64() };
        let number = f64::from_bits(number.to_bits().saturating_add_signed(random.i64(-3..4)));
        if random.bool() { number.to_string() } else { format!("{number:.*}", random.usize(11..19)) }
    };
    let strings: Vec<_> = (0..30_000).map(generate_number).collect();
    let texts = text(&strings.iter().map(String::as_str).collect::<Vec<_>>());
    let from = arrow::datatypes::Field::new("c", texts.data_type().clone(), true);
    let read = convert(&texts, &from, &Field::optional(1, "c", Type::Double)).unwrap();
    for (row, text) in strings.iter().enumerate() {
        assert_eq!(value_at(&read, row), Some(Value::Double(text.parse().unwrap())), "{text}");
    }
}

#[test]
fn the_fast_parsers_agree_with_the_literal_parser() {
    let boolean = |random: &mut Rng| random.choice(["true", "FALSE", "False", "truee"]).unwrap().to_string();
    let kinds: [(&[&str], Pattern); 4] = [
        (&["int", "bigint", "double", "decimal(9, 2)", "decimal(38, 19)"], number),
        (&["date", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns"], instant),
        (&["time"], time),
        (&["boolean"], boolean),
    ];
    let random = &mut Rng::with_seed(1);
    for (types, pattern) in kinds {
        for ty in types.iter().map(|ty| parse_type(ty).unwrap()) {
            let (column, mut valid) = (Field::optional(1, "c", ty.clone()), 0);
            for _ in 0..600 {
                let pattern = pattern(random);
                let literal = fill_pattern(random, &pattern);
                let texts = text(&[&literal]);
                let from = arrow::datatypes::Field::new("c", texts.data_type().clone(), true);
                let read = convert(&texts, &from, &column).ok().and_then(|array| value_at(&array, 0));
                assert_eq!(read, Value::parse(&literal, &ty).ok(), "{literal} as {ty}");
                valid += usize::from(read.is_some());
            }
            assert!(valid >= 10, "{ty}: {valid}");
        }
    }
}
