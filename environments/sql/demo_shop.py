"""A small made-up tea shop, for the `preact` graph in Studio and for a first `forelook act`."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

_SCRIPT = """
CREATE TABLE teas (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, price REAL, stock INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, tea_id INTEGER REFERENCES teas, city TEXT, quantity INTEGER);
INSERT INTO teas VALUES
    (1, 'Longjing', 'green', 18.5, 40), (2, 'Sencha', 'green', 12.0, 65), (3, 'Assam', 'black', 8.0, 120),
    (4, 'Darjeeling', 'black', 15.5, 0), (5, 'Tieguanyin', 'oolong', 21.0, 25), (6, 'Silver Needle', 'white', 32.0, 8),
    (7, 'Rooibos', 'herbal', 6.5, 90), (8, 'Keemun', 'black', 14.0, 33);
INSERT INTO orders VALUES
    (1, 1, 'Hangzhou', 5), (2, 3, 'Dublin', 12), (3, 2, 'Osaka', 4), (4, 3, 'Leeds', 9), (5, 5, 'Taipei', 2),
    (6, 7, 'Durban', 7), (7, 1, 'Osaka', 3), (8, 8, 'Dublin', 6), (9, 6, 'Hangzhou', 1), (10, 2, 'Leeds', 8);
"""


def create_shop(path: str | os.PathLike[str]) -> Path:
    """Write the shop to a SQLite file that does not exist yet."""
    Path(path).touch(exist_ok=False)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(_SCRIPT)
    return Path(path)
