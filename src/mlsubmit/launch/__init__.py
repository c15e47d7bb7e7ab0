"""From a spec to a command, and from a command to a running JVM, cold or warm."""
