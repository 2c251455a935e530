"""Train, save, reload and score a model, on the given files or on a generated example."""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

import libsvm_ml as ml

SHOWN = ("accuracy", "micro_f1", "macro_f1", "hamming_loss", "ranking_loss")


def write_tickets(path, first_id, count):
    """Made-up support tickets, with an id, categories, gaps and a column of tags."""
    rng = np.random.default_rng(first_id)
    with Path(path).open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["id", "customer", "product", "amount", "errors", "wait_hours", "topics"])
        for number in range(first_id, first_id + count):
            product = rng.choice(["app", "shop", "api"])
            amount, errors, wait = rng.uniform(0, 200), rng.poisson(2), rng.uniform(0, 48)
            topics = {
                "billing": product == "shop" or amount + rng.normal(0, 8) > 150,
                "bug": errors >= (2 if product == "api" else 3),
                "urgent": wait + 4 * errors + rng.normal(0, 2) > 40,
            }
            shown_wait = "" if rng.random() < 0.03 else f"{wait:.1f}"
            cells = [f"T{number}", f"C{number // 10 % 30}", product, f"{amount:.2f}", errors]
            table.writerow([*cells, shown_wait, ";".join(filter(topics.get, topics))])


def demonstrate(train_path, test_path, model_path, **options):
    train = ml.read_dataset(train_path, **options)
    print("read    ", train)
    best = ml.tune(train)
    print("tuned   ", best.params)
    best.model.save(model_path)
    model = ml.load_model(model_path)
    print("reloaded", model)
    report = ml.evaluate(model, ml.read_dataset(test_path or train_path, like=model))
    print("scored   on the", "test rows" if test_path else "training rows, which flatters it")
    for name in filter(report.__contains__, SHOWN):
        print(f"  {name:<13}{report[name]:.3f}")


def main():
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("train", nargs="?", help="by default tickets.csv, which is written here")
    parser.add_argument("test", nargs="?")
    parser.add_argument("--labels", metavar="XML", help="Mulan's label file, if not beside TRAIN")
    arguments = parser.parse_args()
    paths, options = (arguments.train, arguments.test), {"labels": arguments.labels}
    if not arguments.train:
        paths = "tickets.csv", "new-tickets.csv"
        options = {"tags": "topics", "ignore": ["id", "customer"]}
        for path, first_id, count in zip(paths, (1000, 2000), (400, 100), strict=True):
            if not Path(path).exists():
                write_tickets(path, first_id, count)
                print("wrote   ", path)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            demonstrate(*paths, Path(scratch, "demo.model"), **options)
        except (ValueError, OSError) as error:
            parser.exit(1, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
