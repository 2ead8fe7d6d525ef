"""Download the originals of the Shift benchmark, and write its CSV files into the cache."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat

from data_scripts._originals import Originals, build

GAS_BATCHES, PEOPLE, YEARS = (1, 2, 6, 9), range(1600, 1614), (2011, 2012, 2013, 2015)


def _stack(domains: dict[str, tuple[Any, Any]]) -> pd.DataFrame:
    """One table from each domain's features and labels. An array's columns are x0, x1, ..."""
    tables = []
    for domain, (X, labels) in domains.items():
        named = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
        tables.append(named.copy().assign(label=np.ravel(labels), domain=domain))
    return pd.concat(tables)


def gas(originals: Originals) -> pd.DataFrame:
    """A line is the gas, perhaps with its concentration, and then ``column:value`` pairs."""
    folder, domains = "Gas Sensor Array Drift at Different Concentrations - Dataset", {}
    for batch in (f"batch{number}" for number in GAS_BATCHES):
        cells = originals.csv(f"{folder}/{batch}.dat", sep=r"\s+", header=None, dtype=str)
        gases = "gas" + cells.pop(0).str.replace(";.*", "", regex=True)
        domains[batch] = cells.replace(".*:", "", regex=True).to_numpy(dtype=float), gases
    return _stack(domains)


def tablets(originals: Originals) -> pd.DataFrame:
    """The instruments measured the same tablets, so each keeps every other one."""
    domains = {}
    for number in 1, 2:
        table = originals.csv(f"data/IDRC_2002_Pharma_Shootout/Pharma_Instrument{number}.csv")
        kept = table.iloc[number - 1 :: 2]
        domains[f"instrument{number}"] = kept.iloc[:, 4:].add_prefix("nm"), kept["assay"]
    return _stack(domains)


def digits(originals: Originals) -> pd.DataFrame:
    arrays = loadmat(originals.path("data/USPS_vs_MNIST.mat"))
    return _stack(
        {
            domain: (arrays[f"X_{key}"].T, [f"class{k}" for k in arrays[f"Y_{key}"].flat])
            for domain, key in {"usps": "src", "mnist": "tar"}.items()
        }
    )


def activities(originals: Originals) -> pd.DataFrame:
    """An ARFF file names its columns in a header. The column "class" is the person."""
    domains = {}
    for person in PEOPLE:
        name = f"wisdm-dataset/arff_files/watch/accel/data_{person}_accel_watch.arff"
        header, _, data = originals.path(name).read_text("utf-8").partition("@data")
        attributes = [line.split() for line in header.splitlines() if line.startswith("@attribute")]
        table = pd.read_csv(io.StringIO(data), names=[line[1].strip('"') for line in attributes])
        domains[f"p{person}"] = table.drop(columns=["ACTIVITY", "class"]), table["ACTIVITY"]
    return _stack(domains)


def turbine(originals: Originals) -> pd.DataFrame:
    """The other emission, CO, would not be known where NOx is to be predicted."""
    years = {f"y{y}": originals.csv(f"gt_{y}.csv").rename(columns=str.strip) for y in YEARS}
    return _stack({y: (t.drop(columns=["CO", "NOX"]), t["NOX"]) for y, t in years.items()})


RECIPES = {f"{r.__name__}.csv.gz": r for r in (gas, tablets, digits, activities, turbine)}


def main(argv: Sequence[str] | None = None) -> None:
    build("shift", RECIPES, argv, float_format="%.7g")


if __name__ == "__main__":
    main()
