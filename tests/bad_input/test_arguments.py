"""Each parameter of each public name is spoilt in turn; no public name is left out."""

import importlib
import inspect
import pickle
import pkgutil
from numbers import Real

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone

import easyadapt
from easyadapt import datasets, distributed
from tests.bad_input import catalogue
from tests.bad_input.catalogue import CALLS, ESTIMATORS, FETCHERS, ON_STACKED_ROWS, stacked

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y, DOMAIN = stacked()
MODULES = [easyadapt] + [
    importlib.import_module(f"easyadapt.{module.name}")
    for module in pkgutil.iter_modules(easyadapt.__path__)
    if not module.name.startswith("_")
]
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}
#: Any text or number is a possible value of these.
NAMES = {"target_domain", "unlabeled_label"}
#: These look like bad values, and are not.
ALLOWED = {
    ("unlabeled", "None"),
    ("weights", "None"),  # the default: equal weights
    ("n_remaining", "2.5"),  # an expected count
    ("score", "-7"),  # a misleading signal has no lowest score
    ("sample_domain", "'nonsense'"),  # one name for all rows
    ("sample_domain", "7"),
    ("encoder", "'nonsense'"),  # a model's name, looked up only if there is text
}


class Nonsense:
    def __repr__(self):
        return "Nonsense()"


def bad_values(parameter, valid):
    values = [Nonsense()]
    if parameter not in NAMES:
        values.append("nonsense")
    if isinstance(valid, Real):
        values += [np.nan, np.inf, -7, [1, 2]]
        values += [2.5] if isinstance(valid, int) else []
    if isinstance(valid, list | np.ndarray):
        values += [None, 7, {"a": 1}]
        if np.asarray(valid).dtype.kind == "f" and parameter != "unlabeled":
            values += [np.full(np.shape(valid), bad) for bad in (np.nan, np.inf)]
            values += [np.asarray(valid)[:0], np.asarray(valid)[None, None]]
    return [value for value in values if (parameter, repr(value)) not in ALLOWED]


def assert_named(function, arguments):
    """Spoil each argument in turn, and expect a ValueError that names it."""
    found = []
    for parameter, valid in arguments.items():
        for value in bad_values(parameter, valid):
            try:
                function(**{parameter: value})
                found.append(f"{parameter}={value!r} is accepted")
            except Exception as error:
                if not isinstance(error, ValueError) or parameter not in str(error):
                    found.append(f"{parameter}={value!r} raises {error!r}")
    assert not found, "\n".join(found)


def defaults_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def test_every_public_name_is_covered_or_takes_no_data():
    listed = [*ESTIMATORS, *ON_STACKED_ROWS, *(function.__name__ for function in CALLS), *FETCHERS]
    listed += catalogue.READERS + catalogue.ELSEWHERE + catalogue.ON_DASK + catalogue.TAKE_NO_DATA
    assert sorted(listed) == sorted(PUBLIC)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fit_names_an_invalid_parameter(name):
    def fit(**parameters):
        clone(ESTIMATORS[name]).set_params(**parameters).fit(X, Y, sample_domain=DOMAIN)

    assert_named(fit, ESTIMATORS[name].get_params(deep=False))


@pytest.mark.parametrize("name", ON_STACKED_ROWS)
def test_functions_of_stacked_rows_name_an_invalid_option(name):
    options = defaults_of(PUBLIC[name])
    options.pop("sample_domain", None)
    assert_named(lambda **bad: ON_STACKED_ROWS[name](X, Y, DOMAIN, **bad), options)


@pytest.mark.parametrize(
    "name",
    [
        "compare_methods",
        "target_learning_curve",
        "rank_sources",
        "cross_val_predict_target",
        "model_bounds",
    ],
)
@pytest.mark.parametrize("estimator", [None, "nonsense", easyadapt.EasyAdaptClassifier])
def test_functions_refuse_what_is_not_an_estimator(name, estimator):
    assumed = dict.fromkeys(("divergence", "eta_source", "nu_source", "nu_target"), 0.1)
    with pytest.raises(ValueError, match=r"estimator|model"):
        PUBLIC[name](estimator, X, Y, DOMAIN, **assumed if name == "model_bounds" else {})


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_other_functions_name_an_invalid_argument(function):
    valid = CALLS[function]
    assert_named(lambda **bad: function(**valid | bad), defaults_of(function) | valid)


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_other_functions_have_no_side_effects(function):
    unseeded = {"random_state": None} if "random_state" in defaults_of(function) else {}
    before = pickle.dumps((CALLS[function], np.random.get_state()))  # noqa: NPY002
    function(**CALLS[function], **unseeded)
    assert pickle.dumps((CALLS[function], np.random.get_state())) == before  # noqa: NPY002


@pytest.mark.parametrize("name", FETCHERS)
def test_a_fetcher_without_its_files_says_where_they_belong(name, tmp_path):
    with pytest.raises(OSError, match=tmp_path.name):
        FETCHERS[name](data_home=tmp_path, download_if_missing=False)


@pytest.mark.parametrize("name", catalogue.READERS)
def test_a_reader_names_a_file_of_another_kind(name, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("text,label\ngood,1\n")
    with pytest.raises(ValueError, match=r"table\.csv"):
        list(getattr(datasets, name)(path))


@pytest.mark.parametrize(
    ("rows", "y", "domain", "message"),
    [
        (X * np.nan, Y, DOMAIN, "NaN"),
        (X * np.inf, Y, DOMAIN, "infinity"),
        (X[:0], Y[:0], DOMAIN[:0], "no rows"),
        (X, Y * 0, DOMAIN, "one class"),
        (X, Y[1:], DOMAIN, "23"),
        (X, np.array(["a", *Y[1:]], dtype=object), DOMAIN, "mixes"),
        (X, Y, np.array([None, *DOMAIN[1:]]), "missing value"),
        (X, Y, np.arange(24), "row ids"),
    ],
)
def test_a_distributed_fit_refuses_the_same_rows(rows, y, domain, message):
    rows, y, domain = (da.from_array(values, chunks=-1) for values in (rows, y, domain))
    with pytest.raises(ValueError, match=message):
        distributed.fit(easyadapt.CoRegularizedClassifier(), rows, y, sample_domain=domain)


@pytest.mark.parametrize(
    ("rows", "domain", "message"),
    [(X * np.nan, None, "NaN"), (X[:, :2], None, "2 features"), (X, "x", "'source', 'target'")],
)
def test_a_distributed_prediction_refuses_the_same_rows(rows, domain, message):
    model = easyadapt.CoRegularizedClassifier().fit(X, Y, sample_domain=DOMAIN)
    with pytest.raises(ValueError, match=message):
        distributed.predict(model, da.from_array(rows), sample_domain=domain).compute()
