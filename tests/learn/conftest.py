from tests.api.conftest import text_database

__all__ = ["text_database"]
