//! Prints the columns in a metadata file: `cargo run -p firn-spec --example read_metadata FILE`.

use firn_spec::TableMetadata;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args().nth(1).ok_or("expected the path of a metadata file")?;
    let description = describe(std::fs::read(file)?)?;
    print!("{description}");
    Ok(())
}

pub(crate) fn describe(json: Vec<u8>) -> firn_spec::Result<String> {
    let table = TableMetadata::from_bytes(json.into())?;
    let mut text =
        format!("format version {}, {} snapshots\n", table.format_version(), table.snapshots().len());
    for field in table.current_schema().fields() {
        text += &format!("{} {}: {}\n", field.id, field.name, field.ty);
    }
    Ok(text)
}
