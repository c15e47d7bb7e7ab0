"""One marked secret in each spelling. The mark is in no other word."""

MARK = "Zq7mark"
CONF = {
    "spark.hadoop.fs.azure.account.key.a.dfs.core.windows.net": f"{MARK}01",
    "spark.hadoop.fs.azure.sas.box.a.blob.core.windows.net": f"sv=1&sig={MARK}02",
    "spark.hadoop.fs.s3a.encryption.key": f"{MARK}03",
    "spark.hadoop.fs.s3a.bucket.b.server-side-encryption.key": f"{MARK}04",
    "spark.x.pwd": f"{MARK}05",
    "spark.x.url": f"postgresql://user:{MARK}06@host/db",
    "spark.x.store": f"s3a://KEY:{MARK}/07@bucket/path",
    "spark.x.oracle": f"jdbc:oracle:thin:user/{MARK}08@host:1521:db",
    "spark.x.header": f"Bearer {MARK}09",
    "spark.x.link": f"https://host/file?a=1&sig={MARK}10",
}
ENV = {"API_KEY": f"{MARK}11", "DB_PASS": f"{MARK}12", "AUTHORIZATION": f"Bearer {MARK}13"}
PASSWORD = f"{MARK}14"
WORDS = [
    *("--conf", *(f"{key}={value}" for key, value in CONF.items())),
    *("--env", *(f"{name}={value}" for name, value in ENV.items())),
    *("-nvargs", f"password={PASSWORD}"),
]


def files_with_the_mark(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if MARK.encode() in path.read_bytes()]
