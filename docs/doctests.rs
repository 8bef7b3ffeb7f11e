//! Compiles the `rust` blocks of the manual as doctests.

// Fences such as `csv file=orders.csv` are for the manual test of the command.
#![allow(rustdoc::invalid_codeblock_attributes)]

macro_rules! include_pages {
    ($($module:ident = $page:literal),* $(,)?) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!($page)]
            mod $module {}
        )*

        #[cfg(test)]
        const INCLUDED_PAGES: &[&str] = &[$($page),*];
    };
}

include_pages! {
    catalogs = "catalogs.md",
    ingest = "ingest.md",
    maintenance = "maintenance.md",
    reading = "reading.md",
    sql = "sql.md",
    storage = "storage.md",
    writing = "writing.md",
}

#[test]
fn every_page_with_a_rust_block_is_included() -> std::io::Result<()> {
    for entry in std::fs::read_dir(env!("CARGO_MANIFEST_DIR"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".md") && std::fs::read_to_string(entry.path())?.contains("\n```rust") {
            assert!(INCLUDED_PAGES.contains(&name.as_str()), "add {name} to include_pages!");
        }
    }
    Ok(())
}
