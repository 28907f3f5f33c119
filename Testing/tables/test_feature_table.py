import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from robustrad.tables.feature_table import FeatureTable

ROWS = pd.DataFrame(
    [
        ("b", "1", "T1", 1.0),
        ("b", "1", "T1", 2.0),
        ("b", "1", "T2", 7.0),
        ("a", "1", "T1", 4.0),
        ("a", "1", "T1", np.inf),
    ],
    columns=["patient", "case", "sequence", "size"],
)


def test_readers_are_averaged_and_sequences_stand_side_by_side():
    table = FeatureTable.of(ROWS, ["size"])
    cases = table.by_case(table.parts(table.varying_in_cases()))
    assert cases.cases.tolist() == [("a", "1"), ("b", "1")]
    assert cases.names == ["T1__size", "T2__size"]
    np.testing.assert_array_equal(cases.values, [[4, np.nan], [1.5, 7]])


@given(st.permutations(range(12)))
def test_the_order_of_the_rows_changes_no_digit(order):
    frame = pd.DataFrame({"patient": list("abc") * 4, "size": np.random.default_rng(0).lognormal(0, 9, 12)})
    expected, found = (FeatureTable.of(rows, ["size"]).by_case() for rows in (frame, frame.iloc[order]))
    assert found.values.tobytes() == expected.values.tobytes()
