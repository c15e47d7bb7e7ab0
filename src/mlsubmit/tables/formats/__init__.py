"""A reader, and a writer, for each format. `registry` lists them."""
