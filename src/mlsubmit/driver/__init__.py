"""The Java side of a job, shipped as source. docs/architecture.md describes its protocol.

Spark's Janino compiles it: no lambdas, no generics, Java 8's API. Spark 2's Janino also needs
the cast in `((Object) x).wait()` wherever the class of x implements an interface, and
the L in a long constant.
"""
