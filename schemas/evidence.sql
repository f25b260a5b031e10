-- The DuckDB file that `sqlmln load` writes, format 1.
--
-- The first part is in every file. The second repeats for each type and predicate, and is shown here for
-- Friends(person, person) with false and unknown facts, in several worlds. With one world, no table or view
-- of facts has a `world` column. Columns are named after their types.

CREATE SCHEMA _sqlmln;
CREATE SCHEMA stated;
CREATE SCHEMA "unknown";
CREATE SCHEMA "domain";

CREATE TABLE _sqlmln.format (
    version INTEGER,
    schema_file VARCHAR  -- the text of the schema that the facts were read through, if any
);
INSERT INTO _sqlmln.format VALUES (1, NULL);

CREATE TABLE _sqlmln.worlds (world INTEGER, name VARCHAR);

CREATE TABLE _sqlmln.types (
    position INTEGER,    -- the ending of its tables' names
    name VARCHAR,
    key_type VARCHAR     -- the type that its keys had in the source
);

CREATE TABLE _sqlmln.predicates (
    position INTEGER,    -- the ending of its tables' names
    name VARCHAR,
    types VARCHAR[],
    exclusive INTEGER[], -- the arguments marked !, counted from 0
    closed BOOLEAN,      -- declared with *
    open BOOLEAN,        -- an atom that is not stated is unknown, as in a view with a truth column
    has_false BOOLEAN,   -- there is a table stated_N
    has_unknown BOOLEAN  -- there is a table unknown_N
);

-- For each type. Keys run from 0 with no gaps, and `number` is set where the constant is an integer.
CREATE TABLE _sqlmln.constants_0 (key INTEGER, text VARCHAR, number BIGINT);
CREATE TABLE _sqlmln.domain_0 (world INTEGER, person INTEGER);

-- For each predicate: its true atoms, those stated true or false, and those only stated to be unknown.
-- Rows are distinct, and sorted by their columns from left to right.
CREATE TABLE _sqlmln.true_0 (world INTEGER, person_1 INTEGER, person_2 INTEGER);
CREATE TABLE _sqlmln.stated_0 (world INTEGER, person_1 INTEGER, person_2 INTEGER);
CREATE TABLE _sqlmln.unknown_0 (world INTEGER, person_1 INTEGER, person_2 INTEGER);

-- The same by name. Of names that differ only in case, the later ones end in _2, _3 and so on.
CREATE VIEW "domain".person AS
    SELECT t.world, c.text AS person
    FROM _sqlmln.domain_0 t JOIN _sqlmln.constants_0 c ON c.key = t.person;

CREATE VIEW Friends AS
    SELECT t.world, a.text AS person_1, b.text AS person_2
    FROM _sqlmln.true_0 t
    JOIN _sqlmln.constants_0 a ON a.key = t.person_1
    JOIN _sqlmln.constants_0 b ON b.key = t.person_2;

CREATE VIEW stated.Friends AS
    SELECT t.world, a.text AS person_1, b.text AS person_2, p.world IS NOT NULL AS truth
    FROM _sqlmln.stated_0 t
    JOIN _sqlmln.constants_0 a ON a.key = t.person_1
    JOIN _sqlmln.constants_0 b ON b.key = t.person_2
    LEFT JOIN _sqlmln.true_0 p USING (world, person_1, person_2);

CREATE VIEW "unknown".Friends AS
    SELECT t.world, a.text AS person_1, b.text AS person_2
    FROM _sqlmln.unknown_0 t
    JOIN _sqlmln.constants_0 a ON a.key = t.person_1
    JOIN _sqlmln.constants_0 b ON b.key = t.person_2;
