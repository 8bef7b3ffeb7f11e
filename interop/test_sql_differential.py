"""Generated statements give DuckDB's answers. sql_differential.py runs more of them."""

from decimal import Decimal

import pytest
from sql_differential import BATCH_SIZE, compare_batch, judge_result


@pytest.mark.parametrize("seed", range(3))
def test_generated_statements_agree_with_duckdb(firn_binary, seed):
    outcomes = list(compare_batch(firn_binary, seed))
    assert [outcome for outcome in outcomes if outcome.is_finding] == []
    assert sum(outcome.verdict == "equal" for outcome in outcomes) >= 0.9 * BATCH_SIZE


@pytest.mark.parametrize(
    ("actual", "expected", "is_ordered", "verdict"),
    [
        ([[1], [2]], [[2], [1]], False, "equal"),
        ([[1], [2]], [[2], [1]], True, "wrong"),
        ([[1], [1]], [[1]], False, "wrong"),
        ([[None]], [[0]], False, "wrong"),
        ([[Decimal("0.1428")]], [[1 / 7]], False, "wrong"),
        ("error: internal error", [], False, "error"),
    ],
)
def test_a_difference_is_reported(actual, expected, is_ordered, verdict):
    assert judge_result(actual, expected, is_ordered)[0] == verdict
