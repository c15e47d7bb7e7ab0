"""With this folder on PYTHONPATH, every Python process sees the fake machine."""

import nvml_fake

nvml_fake.install()
