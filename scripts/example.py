"""Train, save, reload and score a model, on the given files or on a generated example."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import libsvm_ml as ml

SHOWN = ("accuracy", "micro_f1", "macro_f1", "hamming_loss", "ranking_loss")


def write_example(folder):
    """Points in a square, labelled with each of four overlapping discs that they lie in."""
    rng = np.random.default_rng(0)
    centres = np.array([[-0.4, -0.4], [-0.4, 0.4], [0.4, -0.4], [0.4, 0.4]])
    paths = folder / "train.svm", folder / "test.svm"
    for path in paths:
        points = rng.uniform(-1, 1, (300, 2))
        inside = np.linalg.norm(points[:, None] - centres, axis=2) < 0.7
        labels = (",".join(map(str, np.flatnonzero(row) + 1)) for row in inside)
        rows = zip(labels, points + rng.normal(0, 0.05, points.shape), strict=True)
        path.write_text("".join(f"{head} 1:{x:.3f} 2:{y:.3f}\n" for head, (x, y) in rows))
    return paths


def demonstrate(train_path, test_path, labels, model_path):
    train = ml.read_dataset(train_path, labels=labels)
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
    parser.add_argument("train", nargs="?", help="LibSVM text or ARFF")
    parser.add_argument("test", nargs="?")
    parser.add_argument("--labels", metavar="XML", help="Mulan's label file, if not beside TRAIN")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        given = arguments.train, arguments.test
        paths = given if arguments.train else write_example(Path(scratch))
        try:
            demonstrate(*paths, arguments.labels, Path(scratch, "demo.model"))
        except (ValueError, OSError) as error:
            parser.exit(1, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
