from tests.routes import flags, route, run, runtime

__all__ = ["flags", "route", "run", "runtime"]
