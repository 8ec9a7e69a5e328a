"""Every key that model files, logs and steps store, declared apart from the domain classes.

A record's field name is its stored key, unless `field(name=...)` gives another, and keys are
written in declaration order. To change a key, raise the file's format version and add a migration
in `records.model_file` or `records.log`.
"""
