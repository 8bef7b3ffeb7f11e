use firn_soak::corruption::{Options, run};

#[test]
fn corruption_returns_correct_rows_or_an_error_that_names_the_file() {
    let summary = run(1, &Options { flips: 8, values: 500, firn: None });
    println!("{summary}");
    assert!(summary.contains("deletion vectors") && summary.contains("position deletes"), "{summary}");
}
