# An image for driver and executor pods: Spark, Java 17 and, for Spark 3.5, the S3 connector. The
# runtime and mlsubmit's driver come with each job.
#
#   docker build -t my/spark:3.5 --build-arg SPARK=3.5.10 conf
#
# SPARK must be the version that `mlsubmit doctor` shows. JARS lists the URLs of more JARs, such as
# Spark 4's S3 connector. BASE is a Debian 12, or an Ubuntu from 22.04 on.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS download
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl python3-pip
ARG SPARK=3.5.10
RUN pip install --no-cache-dir --no-compile --no-deps --target /download "pyspark==${SPARK}"
WORKDIR /download/pyspark/jars
ARG MAVEN=https://repo1.maven.org/maven2
ARG JARS=
RUN for url in ${JARS}; do curl -fsSLO "$url" || exit 1; done
RUN [ ! -e hadoop-client-api-3.3.4.jar ] || { \
    curl -fsSLO "${MAVEN}/org/apache/hadoop/hadoop-aws/3.3.4/hadoop-aws-3.3.4.jar" && \
    curl -fsSLO "${MAVEN}/com/amazonaws/aws-java-sdk-bundle/1.12.262/aws-java-sdk-bundle-1.12.262.jar" && \
    printf '%s  %s\n' \
        53f9ae03c681a30a50aa17524bd9790ab596b28481858e54efd989a826ed3a4a hadoop-aws-3.3.4.jar \
        873fe7cf495126619997bec21c44de5d992544aea7e632fdc77adb1a0915bae5 aws-java-sdk-bundle-1.12.262.jar \
        | sha256sum --check; }

FROM ${BASE}
RUN apt-get update && mkdir -p /usr/share/man/man1 && \
    apt-get install -y --no-install-recommends openjdk-17-jre-headless libnss-wrapper procps tini && \
    rm -r /var/lib/apt/lists/* && \
    useradd --system --uid 185 --home-dir /opt/spark/work-dir spark && \
    install -d -o 185 -g 0 -m 775 /opt/spark/work-dir
COPY --from=download /download/pyspark/bin /opt/spark/bin
COPY --from=download /download/pyspark/jars /opt/spark/jars
COPY entrypoint.sh /opt/entrypoint.sh
ENV SPARK_HOME=/opt/spark LANG=C.UTF-8
WORKDIR /opt/spark/work-dir
USER 185
ENTRYPOINT ["/usr/bin/tini", "-s", "--", "/bin/bash", "/opt/entrypoint.sh"]
