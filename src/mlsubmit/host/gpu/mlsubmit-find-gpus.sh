#!/bin/sh
# Spark's GPU discovery script: prints the devices that this container or worker can see.
set -eu

listing=$(nvidia-smi --query-gpu=index --format=csv,noheader) || {
    echo "mlsubmit: nvidia-smi cannot list this node's GPUs. $listing" >&2
    exit 1
}
addresses=$(printf '%s\n' "$listing" | sed -n 's/^ *\([0-9][0-9]*\) *$/"\1"/p' | paste -s -d , -)
printf '{"name":"gpu","addresses":[%s]}\n' "$addresses"
