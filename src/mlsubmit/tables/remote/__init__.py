"""Plans how the executors read a table at a Hadoop URI or in a catalog. No data comes here."""
