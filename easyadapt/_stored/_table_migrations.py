"""From format 3 to 4: the readers of a table."""

from easyadapt._stored._parts import Migrations

MIGRATIONS: Migrations = {}
