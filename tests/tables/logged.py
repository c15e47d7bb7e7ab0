"""Folders whose files are not a table's rows: the files, what is asked for, and the refusal."""

ROWS = b"x\n1\n"
_DELTA = ("t/_delta_log/0.json", "t/k=1/part-00000.csv")
_HUDI = ("t/.hoodie/hoodie.properties", "t/2025/01/part-00000.csv")
_ICEBERG = ("t/metadata/00001-a.metadata.json", "t/data/k=1/part-00000.csv")
_ACID = ("t/base_0000001/bucket_00000", "t/delta_0000002_0000002_0000/bucket_00000")
_UNFINISHED = ("t/k=1/part-00000.csv", "t/_temporary/0/part-00001.csv")

FOLDERS = {
    "Delta partition": (_DELTA, "t/k=1", r"(?s)Delta Lake table .*/t,.*delta\.`.*/t`"),
    "Delta glob": (_DELTA, "t/*/*.csv", "Delta Lake table"),
    "glob over tables": (_DELTA, "*/*/*.csv", "Delta Lake table"),
    "Hudi partition": (_HUDI, "t/2025/01", "Hudi table"),
    "Iceberg": (_ICEBERG, "t", "Iceberg table"),
    "Iceberg data": (_ICEBERG, "t/data", "Iceberg table"),
    "Hive ACID": (_ACID, "t", "Hive ACID table"),
    "Hive ACID base": (_ACID, "t/base_0000001", "Hive ACID table"),
    "stream": (("t/_spark_metadata/0", "t/part-00000.csv"), "t", "Spark streaming table"),
    "unfinished": (_UNFINISHED, "t", "has not finished"),
    "unfinished partition": (_UNFINISHED, "t/k=1", "has not finished"),
    "unfinished append": ((*_UNFINISHED, "t/_SUCCESS"), "t/*/*.csv", "has not finished"),
}
# Their names only resemble those of a table with a log.
PLAIN = ("t/metadata/notes.txt", "t/data/base_20250101/part-00000.csv")
