"""Every public class, function and method has a docstring that is enough by itself."""

import inspect
import pkgutil
from importlib import import_module

import pytest
from numpydoc.validate import validate

import easyadapt

# The summary may start on the first line and be all that is said; See Also may hold bare names.
OPTIONAL = {"GL01", "ES01", "SS06", "SA04"}
OPTIONAL_FOR_MEMBERS = OPTIONAL | {"SA01", "EX01"}


def public_objects():
    found = {}
    names = [found.name for found in pkgutil.iter_modules(easyadapt.__path__)]
    packages = [import_module(f"easyadapt.{name}") for name in names if name[0] != "_"]
    for package in [easyadapt, *packages]:
        for name in package.__all__:
            thing = getattr(package, name)
            if inspect.isclass(thing) or inspect.isfunction(thing):
                found.setdefault(thing, f"{package.__name__}.{name}")
    return found


def members_of(cls):
    """Its public methods and properties, but for those that scikit-learn wrote or generated."""
    for name in dir(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        is_ours = owner.__module__.startswith("easyadapt") and not name.endswith("_request")
        member = getattr(cls, name, None)
        if is_ours and name[0] != "_" and (inspect.isroutine(member) or type(member) is property):
            yield name


PUBLIC = public_objects()


@pytest.mark.parametrize("thing", PUBLIC, ids=PUBLIC.values())
def test_docstring_passes_numpydoc(thing):
    path = PUBLIC[thing]
    checked = {path: OPTIONAL}
    if inspect.isclass(thing):
        checked |= {f"{path}.{name}": OPTIONAL_FOR_MEMBERS for name in members_of(thing)}
    errors = [
        f"{name}: {code} {message}"
        for name, optional in checked.items()
        for code, message in validate(name)["errors"]
        if code not in optional
    ]
    assert not errors, "\n".join(errors)
