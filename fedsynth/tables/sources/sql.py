"""The rows of a SQL query. The URL may hold a password, so no message repeats it or an error about it."""

import os

import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError

from fedsynth.study.sites import Sql
from fedsynth.tables.sources.source import Source, Unreadable, collected, columns_of

BATCH_ROWS = 20_000


def read_sql(sql: Sql) -> Source:
    # Nothing is committed, and `%` and `:` in the query are its own.
    with _connected(sql.url_env).execution_options(stream_results=True, no_parameters=True) as connection:
        try:
            rows = connection.exec_driver_sql(sql.query)
            return collected(list(rows.keys()), map(columns_of, rows.partitions(BATCH_ROWS)))
        except SQLAlchemyError as error:
            reason = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise Unreadable(f"failed: {reason}. Correct `sql.query`.") from None


def _connected(variable: str) -> sqlalchemy.Connection:
    if not os.environ.get(variable):
        raise Unreadable(f"needs the environment variable {variable}. Set it to the database's SQLAlchemy URL.")
    try:
        return sqlalchemy.create_engine(os.environ[variable], poolclass=sqlalchemy.NullPool).connect()
    except ImportError as error:
        cause = f"The Python package {error.name} is not installed"
    except (SQLAlchemyError, ValueError, TypeError):
        cause = "Check its form, the user, the password, and that the server is running"
    raise Unreadable(f"cannot reach the database in {variable}. {cause}.")
