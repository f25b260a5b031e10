-- A table that refers to itself.
--
--   employees(id, manager_id)

CREATE VIEW domain.employee AS SELECT id FROM employees;

-- The endings _1 and _2 give both columns the type `employee`. A row with a NULL states nothing.
CREATE VIEW ReportsTo AS SELECT id AS employee_1, manager_id AS employee_2 FROM employees;

-- A view may use earlier ones. This is the link in both directions.
CREATE VIEW WorksWith AS
    SELECT employee_1, employee_2 FROM ReportsTo
    UNION ALL
    SELECT employee_2, employee_1 FROM ReportsTo;

-- Logic of the first order can't say "at any depth", but SQL can.
CREATE VIEW Under AS
    WITH RECURSIVE chain(below, above) AS (
        SELECT employee_1, employee_2 FROM ReportsTo WHERE employee_2 IS NOT NULL
        UNION
        SELECT c.below, r.employee_2 FROM chain c JOIN ReportsTo r ON r.employee_1 = c.above
    )
    SELECT below AS employee_1, above AS employee_2 FROM chain;
