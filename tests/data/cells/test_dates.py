"""New rows are later than the training rows, and times have zones."""

import numpy as np
import pandas as pd
import pytest

import libsvm_ml as ml


def moments(rng, count, start, days):
    return pd.Timestamp(start) + pd.to_timedelta(rng.integers(days * 24, size=count), unit="h")


def accuracy(model, frame):
    return ml.evaluate(model, ml.read_dataset(frame, like=model))["accuracy"]


def test_a_stray_date_does_no_harm_half_a_year_later(public):
    rng = np.random.default_rng(0)
    train, test = (pd.read_csv(public / f"data/tables/vehicle-{p}.csv") for p in ("train", "test"))
    train = train[:500]
    without = accuracy(ml.train(ml.read_dataset(train), C=4), test)
    train = train.assign(day=moments(rng, len(train), "2023-01-01", 90).date)
    model = ml.train(ml.read_dataset(train), C=4)
    later = accuracy(model, test.assign(day=moments(rng, len(test), "2023-07-01", 31).date))
    assert later >= without - 0.025


@pytest.mark.parametrize(
    ("rule", "days", "start"),
    [
        (lambda when: when.day_of_week > 4, 90, "2023-07-01"),
        (lambda when: (when.hour > 7) & (when.hour < 18), 90, "2023-07-01"),
        (lambda when: when.month.isin([6, 7, 8]), 3 * 365, "2026-01-01"),
        (lambda when: when > "2023-02-15", 90, "2023-01-15"),
    ],
    ids=["weekday", "hour", "season", "trend"],
)
def test_what_a_date_really_decides_is_learned(rule, days, start):
    rng = np.random.default_rng(0)
    train, test = (
        pd.DataFrame({"when": when, "class": np.where(rule(when), "yes", "no")})
        for when in (
            moments(rng, 600, "2023-01-01", days),
            moments(rng, 300, start, min(days, 365)),
        )
    )
    assert accuracy(ml.train(ml.read_dataset(train), C=4), test) > 0.95


def test_one_stray_year_makes_no_season():
    days = [f"2023-01-{day:02}" for day in range(1, 29)] * 4
    data = ml.read_dataset(
        pd.DataFrame({"day": [*days, "1970-01-01"], "class": list("ab") * 56 + ["a"]})
    )
    assert data.X.shape[1] == 3


@pytest.mark.parametrize("form", [str, pd.Timestamp])
@pytest.mark.parametrize("zones", [("", "-05:00"), ("-05:00", "")])
def test_times_with_and_without_a_zone_do_not_meet(form, zones):
    train, test = (
        pd.DataFrame({"at": [form(f"2023-03-0{d} 1{d}:00{zone}") for d in range(1, 7)]})
        for zone in zones
    )
    ml.train(train, list("aaabbb")).save("model")
    model = ml.load_model("model")
    assert len(model.predict(train)) == 6
    for rows in (test, ml.read_dataset(test.assign(**{"class": "a"}))):
        with pytest.raises(ValueError, match="time zone"):
            model.predict(rows)


def test_nor_do_they_within_a_column():
    frame = pd.DataFrame({"at": ["2023-03-01 10:00", "2023-03-01 10:00+02:00"]})
    with pytest.raises(ValueError, match="has no time zone"):
        ml.train(frame, [0, 1])
