//! A short run of the model test.

use firn_soak::model::{Options, run};

#[test]
fn random_changes_agree_with_a_model() {
    println!("{}", run(1, &Options { steps: 100, failures: 1 }));
}
