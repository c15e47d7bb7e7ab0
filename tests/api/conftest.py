from tests.routes import route, runtime

__all__ = ["route", "runtime"]
