"""From each earlier format to the next."""

from typing import Any

from easyadapt._stored import _format_2, _self_tuning_migrations, _table_migrations
from easyadapt._stored._parts import PART, Migrations, State

#: The steps that lead away from each format. Formats 1 and 2 share theirs.
_STEPS: dict[int, list[Migrations]] = {
    2: [_format_2.MIGRATIONS],
    3: [_self_tuning_migrations.MIGRATIONS, _table_migrations.MIGRATIONS],
}


def migrate(cls: type, state: State, saved_format: int) -> State:
    """Bring the state of an instance of ``cls``, which may be a user's subclass, up to date."""
    for number, step in _STEPS.items():
        for migrations in step if number >= saved_format else ():
            for base in cls.__mro__:
                if base.__name__ in migrations:
                    migrations[base.__name__](state)
            state = _migrate_parts(state, migrations)
    return state


def _migrate_parts(value: Any, migrations: Migrations) -> Any:
    """Inner parts first. Each is copied, since a migration may have put one in two places."""
    if type(value) in (list, tuple):
        return type(value)(_migrate_parts(item, migrations) for item in value)
    if type(value) is dict:
        value = {key: _migrate_parts(item, migrations) for key, item in value.items()}
        if value.get(PART) in migrations:
            migrations[value[PART]](value)
    return value
