"""Read dated tables of numbers from files as people save them. `reader.read_table` is the way in."""
