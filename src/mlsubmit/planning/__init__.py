"""From layers of options and an installation to a `LaunchPlan`. Nothing here starts a JVM."""
