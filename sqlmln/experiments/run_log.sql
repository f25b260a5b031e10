-- The run log, format 1. Every other table joins to `runs` on `run_id`.

CREATE TABLE sqlmln_run_log (format INTEGER NOT NULL);
INSERT INTO sqlmln_run_log VALUES (1);

CREATE TABLE runs (
    run_id VARCHAR PRIMARY KEY,
    started_at TIMESTAMP NOT NULL,     -- UTC
    command VARCHAR NOT NULL,          -- such as learn-weights
    name VARCHAR,                      -- the user's own label
    version VARCHAR NOT NULL,          -- of sqlmln
    seed BIGINT,
    data VARCHAR,                      -- the sources' names, with no password
    fingerprint VARCHAR,               -- equal where the facts are
    seconds DOUBLE NOT NULL,
    objective DOUBLE,
    converged BOOLEAN,
    average_precision DOUBLE,          -- for cross-validation, these three are means over the folds
    roc_auc DOUBLE,
    conditional_log_likelihood DOUBLE,
    atoms DOUBLE,
    model VARCHAR,                     -- what was learned, as the text of a .mln file
    result JSON NOT NULL               -- what --json prints, less the lists that the tables below hold
);

-- Every setting, defaults too. A number or a list is its JSON text.
CREATE TABLE settings (run_id VARCHAR NOT NULL, setting VARCHAR NOT NULL, value VARCHAR);

CREATE TABLE formulas (
    run_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    formula VARCHAR NOT NULL,
    weight DOUBLE,                     -- NULL for a hard formula
    standard_error DOUBLE,
    true_groundings DOUBLE,
    groundings DOUBLE,
    gain DOUBLE,
    support DOUBLE,
    confidence DOUBLE,
    sql VARCHAR                        -- counts it in a loaded file; kept for the 200 largest weights
);

-- What a search did, in order.
CREATE TABLE steps (
    run_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    action VARCHAR,
    formula VARCHAR,
    score DOUBLE,                      -- the objective, less the structure prior's penalty
    candidates BIGINT,
    seconds DOUBLE
);

CREATE TABLE folds (
    run_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    name VARCHAR,
    average_precision DOUBLE,
    roc_auc DOUBLE,
    conditional_log_likelihood DOUBLE,
    atoms DOUBLE
);

-- Points of the precision-recall curve (x is recall) and the calibration curve (x is the probability given).
CREATE TABLE curves (run_id VARCHAR NOT NULL, position INTEGER NOT NULL, curve VARCHAR NOT NULL, x DOUBLE, y DOUBLE);

-- The seconds spent in each stage, such as reading, counting and fitting.
CREATE TABLE timings (run_id VARCHAR NOT NULL, stage VARCHAR NOT NULL, seconds DOUBLE NOT NULL);

-- Only on request.
CREATE TABLE predictions (
    run_id VARCHAR NOT NULL,
    predicate VARCHAR NOT NULL,
    arguments VARCHAR[] NOT NULL,
    world VARCHAR,
    probability DOUBLE,
    truth BOOLEAN                      -- the stored value after an evaluation, or the most probable one
);
