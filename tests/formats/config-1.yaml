version: 1
profiles:
  small:
    driver-memory: 1.5g
    nvargs: {seed: 3}
    conf: {spark.locality.wait: 0}
