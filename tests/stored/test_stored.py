"""What any release saved opens whole.

The files are saved by the earlier releases themselves, taken from the git history, so they exist
for whichever scikit-learn is installed.
"""

import inspect
import io
import os
import pickle
import pickletools
import subprocess
import sys
import tarfile
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone

import easyadapt as ea
from easyadapt import _stored, baselines
from easyadapt.labeling import suggest_labels

sys.path.append(str(HERE := Path(__file__).parent))
import stored_things

RELEASES = {"format 1": "dd3afce", "format 2": "64db6c9", "format 3": "2d0866c"}


@pytest.fixture(scope="module")
def present():
    return stored_things.make_everything()


def save_with(commit, folder, *arguments):
    command = ["git", "archive", commit, "easyadapt"]
    archive = subprocess.run(command, cwd=HERE.parents[1], capture_output=True)
    if archive.returncode:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs the git history, for the release {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    environment = os.environ | {"PYTHONPATH": str(folder)}
    command = [sys.executable, HERE / "stored_things.py", "saved", *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    assert joblib.load(folder / "saved")["saved by"].is_relative_to(folder)
    return folder / "saved"


@pytest.fixture(scope="module", params=RELEASES)
def old_file(request, tmp_path_factory):
    return save_with(RELEASES[request.param], tmp_path_factory.mktemp("release"))


def load_skops(file):
    return skops.io.loads(file, trusted=skops.io.get_untrusted_types(data=file))


def check(saved):
    models = dict(saved["models"])
    for name, file in saved.get("skops", {}).items():
        models[f"{name}, by skops"] = load_skops(file), *models[name][1:]
    for name, (part, source_model, *asked) in saved.get("parts", {}).items():
        models[f"{name}, detached"] = part.attach(source_model), *asked
    for name, (model, X, expected) in models.items():
        now = stored_things.ask(model, X, expected.keys() & stored_things.METHODS)
        for method, answer in expected.items():
            if np.asarray(answer).dtype.kind == "U":
                assert now[method].tolist() == answer.tolist(), name
            else:
                assert_allclose(now[method], answer, 1e-9, 1e-9, err_msg=f"{name}, {method}")
    for name, (record, numbers) in saved["records"].items():
        assert any(map(str.isdigit, str(record))), name
        for now, then in zip(stored_things.read(record), numbers, strict=True):
            assert {key: now[key] for key in then} == pytest.approx(then, nan_ok=True), name


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_earlier_releases_file_answers_as_it_did_and_can_be_saved_again(old_file):
    if old_file.read_bytes().count(b"EnsembleAdapt") == 0:  # format 1 had no intervals
        with pytest.raises(ValueError, match="Fit it again"):
            joblib.load(old_file)["models"]["AutoAdaptRegressor"][0].predict_interval([[0, 0, 0]])
    saved = joblib.load(old_file)
    check(saved)
    check(pickle.loads(pickle.dumps(saved)) | {"skops": {}})
    for (module, name), thing in saved["names"].items():
        assert thing is getattr(sys.modules[module], name)


def test_a_fine_tuned_network_of_an_earlier_release_predicts_as_it_did(tiny_encoder, tmp_path):
    saved = joblib.load(save_with(RELEASES["format 3"], tmp_path, tiny_encoder))
    assert saved["models"]["fine-tuned"][0].preprocessor_.networks
    check(saved)


def test_an_earlier_releases_file_opens_before_the_package_is_imported(old_file):
    script = "import sys, joblib; print(len(joblib.load(sys.argv[1])['models']))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [HERE, HERE.parents[1]]))}
    assert int(subprocess.check_output([sys.executable, "-c", script, old_file], env=environment))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_earlier_releases_models_can_be_used_further(old_file):
    saved, (X, y, domain) = joblib.load(old_file), stored_things.numbers()
    for model, rows, expected in saved["models"].values():
        assert repr(model) == repr(clone(model))  # with every parameter added since
        if "predict" in expected:
            assert len(set(suggest_labels(model, rows, 3))) == 3
    search = saved["models"]["search"][0]
    assert clone(search).fit(X, y, sample_domain=domain, groups=domain).best_score_ > 0.5
    stream, _, before = saved["models"]["stream"]
    stream.partial_fit(X, X[:, 0] + 5, sample_domain="target")
    errors = [np.abs(own - X[:, 0] - 5).mean() for own in (stream.predict(X), before["predict"])]
    assert errors[0] < errors[1]
    X, y, domain = saved["copies"]
    assert not ea.EasyAdaptPlusPlus().fit_transform(X, y, sample_domain=domain)[-1, :3].any()


def test_every_estimator_is_among_the_things_saved(present):
    public = [getattr(m, name) for m in (ea, baselines) for name in m.__all__]
    estimators = {c.__name__ for c in public if inspect.isclass(c) and issubclass(c, BaseEstimator)}
    assert estimators - present["models"].keys() == {"SentenceEncoder"}  # it is inside others


def test_a_file_of_today_answers_alike_and_names_no_private_class(present):
    check(pickle.loads(pickle.dumps(present)))
    operations = pickletools.genops(pickle.dumps(present | {"names": {}}, protocol=2))
    named = {
        text.split()[1] for op, text, _ in operations if op.name == "GLOBAL" and "easyadapt" in text
    }
    modules = [
        sys.modules[f"easyadapt{m}"]
        for m in ("", ".baselines", ".bounds", ".labeling", ".model_selection", ".pabi")
    ]
    public = {name for module in modules for name in module.__all__}
    transformers = {"TextFeatures", "TableFeatures", "RecordFeatures"}  # seen as preprocessor_
    assert named - public == transformers | {"_DomainScorer", "CopyMarker"}


@pytest.mark.parametrize(("kind", "name"), [("models", "few rows"), ("records", "review")])
def test_a_file_of_a_newer_format_is_refused(present, kind, name, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(_stored._format, "FORMAT", _stored.FORMAT + 1)
        stored = pickle.dumps(present[kind][name][0])
    with pytest.raises(ValueError, match=r"newer easyadapt.*Upgrade"):
        pickle.loads(stored)


def test_a_linear_model_keeps_no_rows():
    sizes = {"n_source": 2000, "n_target": 30, "n_unlabeled": 2000, "n_features": 3}
    X, y, domain = ea.datasets.make_shifted_domains(**sizes, random_state=0)
    for model in ea.AutoAdaptClassifier(), ea.CoRegularizedClassifier(), ea.EasyAdaptClassifier():
        # 2,000 rows take 48,000 bytes, and one number for each 16,000.
        assert len(pickle.dumps(model.fit(X, y, sample_domain=domain))) < 6000
