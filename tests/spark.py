"""One local Spark for a whole test run, on loopback. It serves Spark Connect there too."""

import os
import shutil
import socket
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

# Compiling takes far longer than the tests' tables do, and whole pages far more memory.
_FOR_TINY_TABLES = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.buffer.pageSize": "1m",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


@contextmanager
def local_spark(cores=1, memory="1g", more=()):
    """Yield a new SparkSession, and its Spark Connect URL."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="sqlmln-spark-") as folder:
        settings = {
            "spark.master": f"local[{cores}]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": memory,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.local.dir": folder,
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.sql.catalogImplementation": "in-memory",
            "spark.sql.shuffle.partitions": str(cores),
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": str(port),
        }
        spark = SparkSession.builder.config(map=settings | dict(more)).getOrCreate()
        try:
            yield spark, f"sc://127.0.0.1:{port}"
        finally:
            spark.stop()


@pytest.fixture(scope="session")
def spark_server():
    if not find_spec("pyspark") or not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        reason = "needs Java 17 or later (apt install default-jre-headless) and sqlmln[spark]"
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(reason)
    with local_spark(more=_FOR_TINY_TABLES) as server:
        yield server
