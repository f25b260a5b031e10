import pytest

from tests.engines.servers import Postgres, Spark


@pytest.fixture
def postgres(postgres_url):
    with Postgres(postgres_url) as server:
        yield server


@pytest.fixture
def spark(spark_server):
    with Spark(*spark_server) as server:
        yield server


@pytest.fixture(params=["postgres", "spark"])
def server(request):
    return request.getfixturevalue(request.param)
