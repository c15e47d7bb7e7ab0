#!/bin/bash
# Spark starts a pod with "driver" and spark-submit's arguments, or with "executor" and variables.
set -eu

# Hadoop needs a name for the user, whom the cluster may have chosen.
if ! getent passwd "$(id -u)" >/dev/null; then
    NSS_WRAPPER_PASSWD=$(mktemp)
    echo "spark:x:$(id -u):$(id -g)::$PWD:/bin/false" >"$NSS_WRAPPER_PASSWD"
    export NSS_WRAPPER_PASSWD NSS_WRAPPER_GROUP=/etc/group LD_PRELOAD=libnss_wrapper.so
fi

case ${1:-} in
driver)
    shift
    exec "$SPARK_HOME/bin/spark-submit" --deploy-mode client \
        --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" "$@"
    ;;
executor)
    options=()
    for number in $(compgen -v SPARK_JAVA_OPT_ | cut -d_ -f4 | sort -n); do
        name=SPARK_JAVA_OPT_$number
        options+=("${!name}")
    done
    path=${SPARK_CONF_DIR:-$SPARK_HOME/conf}:$SPARK_HOME/jars/*
    for more in "${SPARK_CLASSPATH:-}" "${HADOOP_CONF_DIR:-}" "${SPARK_DIST_CLASSPATH:-}" "$PWD"; do
        path+=${more:+:$more}
    done
    exec java "${options[@]}" "-Xmx$SPARK_EXECUTOR_MEMORY" -cp "$path" \
        org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
        --driver-url "$SPARK_DRIVER_URL" --app-id "$SPARK_APPLICATION_ID" \
        --executor-id "$SPARK_EXECUTOR_ID" --cores "$SPARK_EXECUTOR_CORES" \
        --hostname "$SPARK_EXECUTOR_POD_IP" --podName "$SPARK_EXECUTOR_POD_NAME" \
        --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID"
    ;;
*) exec "$@" ;;
esac
