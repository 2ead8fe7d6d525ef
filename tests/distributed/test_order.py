"""Frames whose rows come out in another order, or in other numbers, each time they are computed."""

from contextlib import suppress
from itertools import count

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from easyadapt import CoRegularizedRegressor, distributed

FEATURES = ["a", "b"]
_calls = count()


def reorder(part):
    return part.sample(frac=1, random_state=next(_calls))


def thin(part):
    return reorder(part).iloc[next(_calls) % 7 :]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=FEATURES)
    frame = frame.assign(id=rng.permutation(400), domain=rng.choice([1, -1], 400))
    return frame.assign(y=frame.a + frame.b * frame.domain, weight=rng.uniform(0.5, 2, 400))


def merged(frame):
    left, right = (dd.from_pandas(frame[c], 4) for c in (["id", *FEATURES], frame.columns[2:]))
    return left.merge(right, on="id")


UNSTABLE = {
    "merge": merged,
    "shuffle": lambda frame: dd.from_pandas(frame, 4).shuffle("id"),
    "sort with ties": lambda frame: dd.from_pandas(frame, 4).sort_values("domain"),
    "set_index": lambda frame: dd.from_pandas(frame, 4).set_index("domain", drop=False),
    "drop_duplicates": lambda frame: dd.from_pandas(frame, 4).drop_duplicates(split_out=3),
    "user's function": lambda frame: dd.from_pandas(frame, 4).map_partitions(reorder),
}


def fit(table, fit=distributed.fit, **changes):
    columns = {"X": table[FEATURES], "y": table.y, "sample_domain": table.domain}
    model = CoRegularizedRegressor(tol=1e-5)
    return fit(model, **columns | {"sample_weight": table.weight} | changes)


def assert_fits_as_in_memory(model, frame):
    expected = fit(frame, CoRegularizedRegressor.fit)
    assert_allclose(model.domain_coef_, expected.domain_coef_, atol=1e-4)


@pytest.mark.parametrize("kind", UNSTABLE)
def test_columns_of_one_frame_stay_together(frame, kind):
    assert_fits_as_in_memory(fit(UNSTABLE[kind](frame)), frame)


def test_columns_stay_together_through_a_merge_on_a_cluster(client, frame):
    assert_fits_as_in_memory(fit(merged(frame)), frame)


def test_labels_from_another_computation_are_refused(frame):
    table = merged(frame)
    with pytest.raises(ValueError, match="X cannot be matched"):
        fit(table, y=table.y.compute())
    # In newer versions of Dask, the array has a merge of its own.
    with suppress(ValueError):
        assert_fits_as_in_memory(fit(table, y=table.y.to_dask_array()), frame)
    table = table.persist()
    assert_fits_as_in_memory(fit(table, y=table.y.to_dask_array()), frame)


def test_sorted_rows_are_matched_to_labels_in_memory_once_they_are_persisted(frame):
    labels = frame.sort_values("id").y
    with dask.config.set({"dataframe.shuffle.method": "disk"}):
        table = dd.from_pandas(frame, 4).set_index("id")
        with pytest.raises(ValueError, match=r"X cannot be matched.*persist"):
            fit(table, y=labels)  # though two computations of it would agree
        assert_fits_as_in_memory(fit(table.persist(), y=labels), frame)


def test_each_row_is_predicted_for_its_own_domain(frame):
    model, table = fit(frame, CoRegularizedRegressor.fit), UNSTABLE["user's function"](frame)
    predicted = distributed.predict(model, table[FEATURES], sample_domain=table.domain).compute()
    expected = model.predict(frame[FEATURES], sample_domain=frame.domain)
    assert_allclose(np.sort(predicted), np.sort(expected))


def test_partitions_may_change_their_size(frame):
    table = dd.from_pandas(frame, 4).map_partitions(thin)
    model = fit(table)
    assert_allclose(model.domain_coef_, [[1, 1], [1, -1]], atol=0.02)
    predicted = distributed.predict(model, table[FEATURES], sample_domain=table.domain).compute()
    expected = model.predict(frame[FEATURES], sample_domain=frame.domain)
    assert np.abs(predicted[:, None] - expected).min(axis=1).max() < 1e-12


def test_shuffled_rows_are_predicted_once_they_are_persisted(frame):
    model, table = fit(frame, CoRegularizedRegressor.fit), merged(frame)
    with pytest.raises(ValueError, match=r"matched to its predictions.*persist"):
        distributed.predict(model, table[FEATURES])
    table = table.persist()
    predicted = distributed.predict(model, table[FEATURES]).compute()
    assert_allclose(predicted, model.predict(table[FEATURES].compute()))
