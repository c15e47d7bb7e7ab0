# An image for driver and executor pods: Spark, Java 17 and the S3 connector. The runtime and
# mlsubmit's driver come with each job.
#
#   docker build -t my/spark:3.5 --build-arg SPARK=3.5.10 conf
#
# SPARK must be the version that `mlsubmit doctor` shows. The tag without "java17" has Java 11,
# which SystemDS 3.4 cannot use.
ARG SPARK=3.5.10
FROM apache/spark:${SPARK}-scala2.12-java17-ubuntu

ARG MAVEN=https://repo1.maven.org/maven2
ADD --chmod=644 --checksum=sha256:53f9ae03c681a30a50aa17524bd9790ab596b28481858e54efd989a826ed3a4a \
    ${MAVEN}/org/apache/hadoop/hadoop-aws/3.3.4/hadoop-aws-3.3.4.jar /opt/spark/jars/
ADD --chmod=644 --checksum=sha256:873fe7cf495126619997bec21c44de5d992544aea7e632fdc77adb1a0915bae5 \
    ${MAVEN}/com/amazonaws/aws-java-sdk-bundle/1.12.262/aws-java-sdk-bundle-1.12.262.jar /opt/spark/jars/
