-- From version 1 to version 2.

-- What measuring the alert's commits again has found, as a JSON object.
ALTER TABLE benchfold_alerts ADD COLUMN investigation TEXT;

-- The samples of bisections that may be taken up again. `digest` identifies what one measures.
CREATE TABLE benchfold_bisections (
    digest TEXT PRIMARY KEY,
    saved_at BIGINT NOT NULL,
    pairs TEXT NOT NULL
);
