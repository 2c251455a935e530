"""Train, save, reload and score a model, on the given files or on a generated example."""

import argparse
import csv
import tempfile
import warnings
from pathlib import Path

import numpy as np

import libsvm_ml as ml

SHOWN = ("accuracy", "micro_f1", "macro_f1", "hamming_loss", "ranking_loss")
OPENINGS = ["Hello", "Hi", "Sorry to bother you", "Good morning", "Again"]
QUESTIONS = ["how do I change my name", "do you have a dark theme", "where is the manual"]
COMPLAINTS = {
    "billing": ["I was charged twice", "the invoice is wrong", "my refund has not arrived"],
    "bug": ["it crashes at login", "the export shows an error", "the page stays blank"],
}


def write_tickets(path, first_id, count):
    """Made-up support tickets, with an id, a category, a number with gaps, text and tags."""
    rng = np.random.default_rng(first_id)
    with Path(path).open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["id", "customer", "product", "wait_hours", "message", "topics"])
        for number in range(first_id, first_id + count):
            topics = [topic for topic in COMPLAINTS if rng.random() < 0.5]
            parts = [rng.choice(COMPLAINTS[topic]) for topic in topics] or [rng.choice(QUESTIONS)]
            message = f"{rng.choice(OPENINGS)}, {' and '.join(rng.permutation(parts))}."
            wait = rng.uniform(0, 48)
            topics += ["urgent"] * int(wait + rng.normal(0, 3) > 32)
            shown_wait = "" if rng.random() < 0.02 else f"{wait:.1f}"
            cells = [f"T{number}", f"C{number // 10 % 30}", rng.choice(["app", "shop", "api"])]
            table.writerow([*cells, shown_wait, message, ";".join(topics)])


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
    warnings.showwarning = lambda message, *_, **__: print("warning ", message)
    paths, options = (arguments.train, arguments.test), {"labels": arguments.labels}
    if not arguments.train:
        paths = "tickets.csv", "new-tickets.csv"
        options = {"tags": "topics"}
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
