"""Group statistics, against R's output for its PlantGrowth and sleep data, and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

from acinus.study.statistics import adjust, compare_groups, describe, homogeneity, t_test, two_way

SLEEP = {
    "1": np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]),
    "2": np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]),
}
PLANTS = {
    "ctrl": np.array([4.17, 5.58, 5.18, 6.11, 4.50, 4.61, 5.17, 4.53, 5.33, 5.14]),
    "trt1": np.array([4.81, 4.17, 4.41, 3.59, 5.87, 3.83, 6.03, 4.89, 4.32, 4.69]),
    "trt2": np.array([6.31, 5.12, 5.54, 5.50, 5.37, 5.29, 4.92, 6.15, 5.80, 5.26]),
}


def picked(row, *names):
    return [row[name] for name in names]


def test_two_groups():
    (welch,), (student,) = (compare_groups(SLEEP, test, "holm") for test in ("welch", "student"))
    expected = [1.58, -0.2054832, 3.3654832, 1.8608, 17.776, 0.07939, 0.07939]
    assert picked(welch, "difference", "ci_low", "ci_high", "statistic", "df", "p", "p_adjusted") == pytest.approx(
        expected, rel=1e-4
    )
    assert picked(student, "df", "p") == pytest.approx([18, 0.07919], rel=1e-4)
    assert picked(describe(SLEEP["1"]), "mean", "ci_low", "ci_high") == pytest.approx([0.75, -0.5297804, 2.0297804])


def test_three_groups():
    overall, *pairs = compare_groups(PLANTS, "welch", "holm")
    assert picked(overall, "statistic", "df", "df_residual", "p") == pytest.approx(
        [5.181, 2, 17.128, 0.01739], rel=1e-3
    )
    assert [pair["p_adjusted"] for pair in pairs] == pytest.approx([0.2504, 2 * 0.0479, 3 * 0.009298], rel=1e-3)
    overall, *pairs = compare_groups(PLANTS, "student", "bonferroni")
    assert picked(overall, "statistic", "p") == pytest.approx([4.846, 0.01591], rel=1e-3)
    assert [pair["p_adjusted"] for pair in pairs] == pytest.approx([3 * pair["p"] for pair in pairs])


def test_two_factors_in_an_unbalanced_design():
    """In a 2 × 2 design, each type III test is the square of a t-test on a contrast of the cell means."""
    rng, sizes = np.random.default_rng(0), np.array([3, 6, 5, 4])
    cells = [rng.normal(mean, 2, size) for mean, size in zip((30, 33, 31, 42), sizes, strict=True)]
    first, second = (
        pd.Series(np.repeat(levels, sizes), name=name)
        for name, levels in (("gene", list("wwkk")), ("gas", list("asas")))
    )
    variance = sum(((cell - cell.mean()) ** 2).sum() for cell in cells) / (sizes.sum() - 4)
    contrasts = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) @ [cell.mean() for cell in cells]
    rows = two_way(pd.Series(np.concatenate(cells)), first, second)
    assert [row["group"] for row in rows] == ["gene", "gas", "gene × gas"]
    assert [row["statistic"] for row in rows] == pytest.approx(contrasts**2 / (variance * (1 / sizes).sum()))


@given(st.integers(2, 4), st.integers(2, 3), st.integers(0, 999))
def test_any_unbalanced_design(genes, gases, seed):
    rng = np.random.default_rng(seed)
    cells = [(f"g{a}", f"x{b}") for a in range(genes) for b in range(gases) for _ in range(rng.integers(2, 6))]
    data = pd.DataFrame(rng.permutation(cells), columns=["a", "b"]).assign(y=rng.lognormal(3, 0.3, len(cells)))
    expected = anova_lm(ols("y ~ C(a, Sum) * C(b, Sum)", data).fit(), typ=3)
    found = pd.DataFrame(two_way(data["y"], data["a"], data["b"]))
    np.testing.assert_allclose(found[["df", "statistic", "p"]], expected[["df", "F", "PR(>F)"]][1:4])
    assert set(found["df_residual"]) == {expected.at["Residual", "df"]}

    groups = {str(cell): own.to_numpy() for cell, own in data.groupby(["a", "b"])["y"]}
    for test, variances in (("welch", "unequal"), ("student", "equal")):
        overall, one_way = compare_groups(groups, test, "holm")[0], anova_oneway(groups.values(), use_var=variances)
        assert picked(overall, "df", "df_residual", "p") == pytest.approx([*one_way.df, one_way.pvalue])
        first, second, *_ = groups.values()
        pair = stats.ttest_ind(first, second, equal_var=test == "student")
        assert picked(t_test(first, second, test), "statistic", "df", "p", "ci_low", "ci_high") == pytest.approx(
            [pair.statistic, pair.df, pair.pvalue, *pair.confidence_interval()]
        )


@given(
    st.lists(st.sampled_from([0.0, 0.001, 0.01, 0.02, 0.3, 1.0]), min_size=1), st.sampled_from(["holm", "bonferroni"])
)
def test_adjusted_p_values(p_values, correction):
    assert adjust(p_values, correction) == pytest.approx(multipletests(p_values, method=correction)[1])


@pytest.mark.parametrize(
    ("first", "note"), [([1.0], "at least 2 animals"), ([], "at least 2 animals"), ([4.0, 4.0], "do not differ")]
)
def test_no_test_without_enough_animals(first, note):
    (row,) = compare_groups({"a": np.array(first), "b": np.array([2.0, 2.0, 2.0])}, "welch", "holm")
    assert "p" not in row
    assert note in row["note"]


def test_homogeneity_is_students_test_on_images():
    assert homogeneity(SLEEP)[0]["p"] == pytest.approx(0.07919, rel=1e-4)
