"""A raw table to checked transactions: infer a schema, then apply it."""
