//! Schema changes whose validation must read the rows.

use crate::fixture::Fixture;

#[tokio::test]
async fn a_date_that_has_no_bounds_is_read_before_it_is_promoted() {
    const WITHOUT_METRICS: &str =
        "TBLPROPERTIES ('format-version'='3', 'write.metadata.metrics.default'='none')";
    let mut fixture = Fixture::new(&format!("(far DATE, near DATE) {WITHOUT_METRICS}")).await;
    fixture.append("9999-01-01,2024-01-01").await;
    assert!(fixture.try_alter("ALTER COLUMN far TYPE timestamp_ns").await.is_err());
    fixture.alter("ALTER COLUMN near TYPE timestamp_ns").await;
    fixture.alter("ALTER COLUMN far TYPE timestamp").await;
    assert_eq!(fixture.rows().await, "9999-01-01T00:00:00,2024-01-01T00:00:00");
}
