"""One table, saved in each way that the executors read."""

import gzip

import numpy as np
import pandas as pd

# Spark would take the largest part first, and part-10 sorts before part-2 as text.
PARTS = {"part-1": slice(0, 10), "part-2": slice(10, 2010), "part-10": slice(2010, 2500)}


def sample():
    random = np.random.default_rng(5)
    frame = pd.DataFrame({"id": [f"{n:05}" for n in range(2500)], "count": np.arange(2500)})
    frame["town"] = random.choice(["Oslo", "Köln", 'St "Ives", UK'], 2500)
    frame["price"] = random.normal(1000, 500, 2500).round(3)
    frame["sold"] = random.random(2500) < 0.5
    frame.loc[[7, 1500], "price"] = np.nan
    return frame


def save(frame, path):
    name = path.name.removesuffix(".gz")
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".parquet"):
        frame.to_parquet(path, index=False, row_group_size=700)
    elif name.endswith(".orc"):
        frame.reset_index(drop=True).to_orc(path)
    elif name.endswith(".jsonl"):
        frame.to_json(path, orient="records", lines=True, force_ascii=False)
    else:
        frame.to_csv(path, index=False)
    return path


def shared_files(folder):
    """Each entry of `folder` holds all of `sample()`, in order."""
    frame = sample()
    for suffix in ("parquet", "orc", "jsonl", "csv"):
        save(frame, folder / f"one.{suffix}")
        for number, (name, rows) in enumerate(PARTS.items()):
            columns = frame.columns[::-1] if number == 1 else frame.columns
            save(frame.iloc[rows][columns], folder / f"parts_{suffix}" / f"{name}.{suffix}")
        (folder / f"parts_{suffix}" / "_SUCCESS").touch()
    european = "Sales 2025\r\n\r\n" + frame.to_csv(
        index=False, sep=";", decimal=",", lineterminator="\r\n"
    )
    (folder / "european.csv").write_bytes(european.encode("cp1252"))
    (folder / "packed.csv.gz").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + (folder / "one.csv").read_bytes())
    )
    return sorted(path.name for path in folder.iterdir())
