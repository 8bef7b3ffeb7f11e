//! Parses ages and sizes in arguments.

use firn_spec::{At, Literal, now_ms};

/// Splits `text` into a leading integer and its unit, in lowercase.
fn split_unit(text: &str) -> Option<(u64, String)> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((number.parse().ok()?, unit.trim().to_ascii_lowercase()))
}

/// Parses an age, a timestamp or `now` as milliseconds since the epoch.
pub(super) fn parse_cutoff_ms(text: &str) -> Result<i64, String> {
    if let Some(age_ms) = parse_age_ms(text) {
        // The cutoff is exclusive, so add 1 to include what is exactly `age_ms` old.
        return Ok(now_ms() + 1 - age_ms);
    }
    match At::time(&Literal::String(text.into())) {
        Ok(At::Time(timestamp_ms)) => Ok(timestamp_ms),
        _ => Err("give an age such as 30m, 12h or 7d, a time such as 2024-01-31T12:00:00Z, or now".into()),
    }
}

fn parse_age_ms(text: &str) -> Option<i64> {
    if text.eq_ignore_ascii_case("now") {
        return Some(0);
    }
    let (number, unit) = split_unit(text)?;
    let unit_seconds: i64 = match unit.as_str() {
        "s" | "second" | "seconds" => 1,
        "m" | "min" | "minute" | "minutes" => 60,
        "h" | "hour" | "hours" => 3600,
        "d" | "day" | "days" => 86_400,
        "w" | "week" | "weeks" => 7 * 86_400,
        _ => return (number == 0 && unit.is_empty()).then_some(0),
    };
    i64::try_from(number).ok()?.checked_mul(unit_seconds * 1000)
}

/// Parses a size as bytes. As in Spark, KB, MB and GB are powers of 1024.
pub(super) fn parse_size(text: &str) -> Result<u64, String> {
    let size = split_unit(text).and_then(|(number, unit)| {
        let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
        let exponent = ["", "k", "m", "g"].iter().position(|candidate| *candidate == prefix)?;
        number.checked_mul(1 << (10 * exponent))
    });
    size.filter(|size| *size > 0).ok_or_else(|| "give a size above zero, such as 128MB".into())
}
