"""The servers behind one interface, and the oracle's worlds as tables in them."""

from contextlib import ExitStack, closing, contextmanager

import pyarrow
from sqlglot import exp

import sqlmln
from sqlmln.sources.data import Data
from sqlmln.sources.drivers.results import write_table
from sqlmln.sql.planner import Planner
from sqlmln.statistics.counter import Counter
from tests.postgres import PASSWORD


class Server(ExitStack):
    def connect(self, data=None, **options):
        return self.enter_context(sqlmln.connect(data or self.data, engine="source", **options))

    @contextmanager
    def counter(self, model, worlds, small_join):
        """A backend for the oracle's checks. Each world's rows are written out in a schema file."""
        views = [self._view(name, one.types, _rows(one, worlds)) for name, one in model.predicates.items()]
        # Further predicates name every world, and all its constants.
        views.append(self._view("Is_world", ["nothing"], [(n, "", True) for n in range(len(worlds))]))
        for name in worlds[0].domains:
            rows = [(n, one, True) for n, world in enumerate(worlds) for one in world.domains[name]]
            views.append(self._view(f"Is_{name}", [name], rows))
        with closing(Data([self.data], "\n".join(views), engine="source")) as data:
            store = data.server_store(model)
            yield Counter(Planner(store.evidence(model, worlds[0].open_world), small_join), store.engine)

    def _view(self, name, types, rows):
        """Rows are (world, *keys, truth). One of NULLs states nothing, and keeps VALUES from being empty."""
        columns = [exp.cast("c0", "INT").as_("world")]
        columns += [exp.cast(f"c{n}", "TEXT").as_(f"{own}_{n}") for n, own in enumerate(types, 1)]
        if not all(row[-1] for row in rows):
            columns.append(exp.cast(f"c{len(columns)}", "BOOLEAN").as_("truth"))
        names = [f"c{place}" for place in range(len(types) + 2)]
        values = exp.values([*rows, (None,) * len(names)], alias="t", columns=names)
        return f"CREATE VIEW {name} AS {exp.select(*columns).from_(values).sql(self.dialect)};"


def _rows(predicate, worlds):
    """A view with a truth column is open, so a closed predicate that needs one lists its false atoms."""
    stated = {
        (number, *atom[1]): truth
        for number, world in enumerate(worlds)
        for atom, truth in world.stated.items()
        if atom[0] == predicate.name
    }
    if not (predicate.exclusive or predicate.name in worlds[0].open_world or all(stated.values())):
        every = [(n, *atom[1]) for n, world in enumerate(worlds) for atom in world.atoms(predicate.name)]
        stated = dict.fromkeys(every, False) | stated
    return [(*atom, truth) for atom, truth in stated.items()]


class Postgres(Server):
    dialect = "postgres"

    def __init__(self, url):
        import psycopg

        super().__init__()
        self.data = url
        self.admin = self.enter_context(psycopg.connect(url, autocommit=True))

    def sql(self, statement):
        cursor = self.admin.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def load(self, **tables):
        for name, columns in tables.items():
            write_table(pyarrow.table(columns), self.admin, name)

    def leftovers(self):
        return self.sql("SELECT relname FROM pg_class WHERE relname LIKE 'sqlmln%'")

    def reader(self):
        """The URL of a role that may only read."""
        name = self.admin.info.dbname
        self.sql(f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")
        self.sql(f"CREATE ROLE reader_{name} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
        return self.data.replace("analyst", f"reader_{name}")


class Spark(Server):
    dialect = "spark"

    def __init__(self, session, url):
        super().__init__()
        self.data, self.url = session, url
        self.callback(self._drop_tables)

    def sql(self, statement):
        return list(map(tuple, self.data.sql(statement).collect()))

    def load(self, **tables):
        for name, columns in tables.items():
            self.data.createDataFrame(pyarrow.table(columns)).write.saveAsTable(name)

    def leftovers(self):
        stored = self.data.sparkContext._jsc.getPersistentRDDs()
        return [*self.sql("SHOW TABLES LIKE 'sqlmln*'"), *stored]

    def _drop_tables(self):
        for _, name, _ in self.sql("SHOW TABLES"):
            self.sql(f"DROP TABLE {name}")
