-- From version 2 to version 3.

-- The folder or S3 prefix that holds the Run's output and files.
ALTER TABLE benchfold_runs ADD COLUMN artifacts TEXT;

-- When the Run ended, which puts those of one commit in order.
ALTER TABLE benchfold_runs ADD COLUMN completed_at BIGINT;
