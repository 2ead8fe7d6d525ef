"""The tables. Each gets the columns ``label`` and ``domain``, and words for coded levels."""

import numpy as np
import pandas as pd

from data_scripts._originals import Originals

_HEART_COLUMNS = (
    *("age", "sex", "cp", "trestbps", "chol", "fbs", "restecg"),
    *("thalach", "exang", "oldpeak", "slope", "ca", "thal", "label"),
)
_HEART_LEVELS = {
    "sex": {0: "female", 1: "male"},
    "cp": {1: "typical", 2: "atypical", 3: "non-anginal", 4: "asymptomatic"},
    "restecg": {0: "normal", 1: "st-t", 2: "lv-hypertrophy"},
    "slope": {1: "up", 2: "flat", 3: "down"},
    "thal": {3: "normal", 6: "fixed", 7: "reversible"},
}
_ADULT_COLUMNS = (
    *("age", "domain", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    *("native_country", "label"),
)
_BIKE_LEVELS = {
    "season": dict(enumerate(["winter", "spring", "summer", "autumn"], start=1)),
    "weekday": dict(enumerate(["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"])),
    "weathersit": dict(enumerate(["clear", "mist", "light_rain", "heavy_rain"], start=1)),
    "yr": {0: "y2011", 1: "y2012"},
}
#: The largest kind of employer is cut to this many rows.
MOST_PRIVATE = 7000


def _spell_out(table: pd.DataFrame, levels: dict[str, dict[int, str]]) -> pd.DataFrame:
    return table.assign(**{column: table[column].map(words) for column, words in levels.items()})


def heart(originals: Originals) -> pd.DataFrame:
    table = pd.concat(
        originals.csv(f"processed.{site}.data", names=_HEART_COLUMNS, na_values="?").assign(
            domain=site
        )
        for site in ("cleveland", "hungarian", "switzerland", "va")
    )
    for measurement in "trestbps", "chol":  # zero is how two hospitals wrote "not measured"
        table[measurement] = table[measurement].mask(table[measurement] == 0)
    table["label"] = np.where(table["label"] == 0, "no", "yes")
    return _spell_out(table, _HEART_LEVELS)


def adult(originals: Originals) -> pd.DataFrame:
    table = originals.csv("adult.data", names=_ADULT_COLUMNS, skipinitialspace=True, na_values="?")
    table = table.dropna(subset="domain").query("domain not in ['Without-pay', 'Never-worked']")
    private = table.query("domain == 'Private'")
    surplus = private.index.difference(private.sample(MOST_PRIVATE, random_state=0).index)
    return table.drop(index=surplus, columns="fnlwgt")  # a survey weight, not a trait


def hpc_jobs(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("modeldata", "hpc_data")
    return table.rename(columns={"protocol": "domain", "class": "label"})


def ames(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("openintro", "ames").drop(columns=["Order", "PID"])
    table["MS.SubClass"] = table["MS.SubClass"].map("c{}".format)  # a code, not an amount
    return table.rename(columns={"Neighborhood": "domain", "price": "label"})


def bike(originals: Originals) -> pd.DataFrame:
    table = _spell_out(originals.csv("Bike-Sharing-Dataset/hour.csv"), _BIKE_LEVELS)
    # The first two tell the year, and the last two add up to the label.
    table = table.drop(columns=["instant", "dteday", "casual", "registered"])
    table["label"], table["domain"] = table.pop("cnt"), table.pop("yr")
    return table


def diamonds(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("ggplot2", "diamonds")
    return table.rename(columns={"cut": "domain", "price": "label"})


def lending_club(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("modeldata", "lending_club")
    return table.rename(columns={"verification_status": "domain", "Class": "label"})


def sacramento(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("modeldata", "Sacramento")
    return table.rename(columns={"city": "domain", "price": "label"})


def cps1988(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("AER", "CPS1988")
    return table.rename(columns={"region": "domain", "wage": "label"})


def loans(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("openintro", "loans_full_schema")
    # The grade sets the rate, and the others follow from it or are known only later.
    later = ["grade", "sub_grade", "installment", "loan_status", "balance"]
    table = table.drop(columns=[*later, *table.filter(like="paid_")])
    return table.rename(columns={"homeownership": "domain", "interest_rate": "label"})


def attrition(originals: Originals) -> pd.DataFrame:
    table = originals.from_r("modeldata", "attrition")
    return table.rename(columns={"Department": "domain", "Attrition": "label"})
