"""Real engines on the loopback address, each for as long as a `with` block."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

HOST = "127.0.0.1"
PASSWORD = "s3cret-Pa55"
DATABASES = ["duckdb", "shared duckdb", "borrowed duckdb", "postgres", "borrowed postgres"]


def free_port():
    with socket.create_server((HOST, 0)) as listening:
        return listening.getsockname()[1]


def postgres_program(name):
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    assert found, f"PostgreSQL's {name} is not installed"
    return str(found)


@contextmanager
def postgres():
    """The URL of a new server. Its default collation is linguistic, as most are."""
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory(prefix="sqlve-postgres-") as folder:
        data, secret, port = f"{folder}/data", Path(folder, "password"), free_port()
        secret.write_text(PASSWORD)
        if user:
            for path in folder, secret:
                shutil.chown(path, user)

        def run(program, *arguments):
            command = [postgres_program(program), "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        locale = ["--locale=C", "--locale-provider=icu", "--icu-locale=en-US", "-E", "UTF8"]
        run("initdb", "-U", "admin", "-A", "scram-sha-256", f"--pwfile={secret}", "--no-sync", *locale)
        options = f"-p {port} -c listen_addresses={HOST} -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-l", f"{folder}/log", "-o", options, "-w", "start")
        try:
            yield f"postgresql://admin:{PASSWORD}@{HOST}:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


class Database:
    """An engine on DuckDB or PostgreSQL, and a way to reach its tables from another connection."""

    def __init__(self, engine, connect):
        self.engine, self.connect = engine, connect
        self.is_duckdb = engine.dialect.name == "duckdb"

    def elsewhere(self, statement):
        with self.connect() as connection:
            connection.execute(statement)

    def leftovers(self):
        """The names of sqlve's tables. No transaction may be open."""
        self.engine.refuse_transaction()
        connection = self.engine.connection
        listing = "SELECT relname FROM pg_class WHERE relname LIKE 'sqlve%' AND pg_table_is_visible(oid)"
        if self.is_duckdb:
            listing = "SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'sqlve%'"
            connection.execute("BEGIN")
        else:
            assert connection.info.transaction_status.name == "IDLE"
        found = connection.execute(listing).fetchall()
        connection.commit()
        return found


@contextmanager
def database(kind, place):
    """`kind` is one of `DATABASES`. `place` is a DuckDB file or a PostgreSQL URL."""
    import duckdb

    import sqlve

    if "postgres" in kind:
        import psycopg

        connect = partial(psycopg.connect, place)
    else:
        connect = partial(duckdb.connect, place)
    with ExitStack() as stack:
        if "shared" in kind:
            stack.enter_context(connect())
        target = stack.enter_context(connect()) if "borrowed" in kind else place
        yield Database(stack.enter_context(sqlve.connect(target)), connect)


@contextmanager
def spark(master="local[2]", connect=False, settings=()):
    """A new session. A process can start only one JVM."""
    import pyspark
    from pyspark.sql import SparkSession

    os.environ.update(
        SPARK_LOCAL_IP=HOST,
        SPARK_HOME=pyspark.__path__[0],
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
    )
    with tempfile.TemporaryDirectory(prefix="sqlve-spark-") as folder:
        options = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.master.rest.enabled": "false",
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.connect.grpc.binding.address": HOST,
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": folder,
            **dict(settings),
        }
        builder = SparkSession.builder.config(map=options)
        session = (builder.remote(master) if connect else builder.master(master)).getOrCreate()
        try:
            yield session
        finally:
            session.stop()


@contextmanager
def trino():
    """A connection to a new server with the memory connector. `TRINO_PREFIX` is its conda environment."""
    from trino import dbapi

    prefix, port = Path(os.environ["TRINO_PREFIX"]), free_port()
    with tempfile.TemporaryDirectory(prefix="sqlve-trino-") as folder:
        files = {
            "config.properties": "coordinator=true node-scheduler.include-coordinator=true"
            f" plugin.dir={folder}/plugin http-server.http.port={port} discovery.uri=http://{HOST}:{port}",
            "node.properties": f"node.environment=test node.bind-ip={HOST} node.internal-address={HOST}",
            "jvm.config": "-Xmx3G -XX:TieredStopAtLevel=1 -Djdk.attach.allowAttachSelf=true",
            "catalog/memory.properties": "connector.name=memory",
        }
        Path(folder, "etc/catalog").mkdir(parents=True)
        Path(folder, "plugin").mkdir()
        Path(folder, "plugin/memory").symlink_to(prefix / "opt/trino-server/plugin/memory")
        for name, words in files.items():
            Path(folder, "etc", name).write_text(words.replace(" ", "\n"))
        log = Path(folder, "log")
        command = [
            "bash",
            prefix / "bin/trino-server",
            "run",
            "--etc-dir",
            f"{folder}/etc",
            "--data-dir",
            f"{folder}/data",
        ]
        path = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
        with (
            log.open("wb") as output,
            subprocess.Popen(
                command, stdout=output, stderr=output, env=os.environ | path, process_group=0
            ) as server,
        ):
            try:
                while b"SERVER STARTED" not in log.read_bytes():
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.5)
                time.sleep(5)  # until the node has announced itself
                with dbapi.connect(HOST, port, "sqlve", catalog="memory", schema="default") as connection:
                    yield connection
            finally:
                if server.poll() is None:
                    os.killpg(server.pid, signal.SIGKILL)
