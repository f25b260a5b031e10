-- One entity, with a category, a number and a label in its columns.
--
--   accounts(id, plan, price, churned)

CREATE VIEW domain.account AS SELECT id FROM accounts;

-- A category is an argument: Plan(a, "Basic"). Declare Plan(account, plan!) in the model to predict it.
CREATE VIEW Plan AS SELECT id AS account, plan FROM accounts;

-- The edges are written out and the ends are open, so the same bins serve when prices change.
-- There is no ELSE, because a missing price belongs in no bin.
CREATE VIEW Price AS
    SELECT id AS account,
        CASE WHEN price < 10 THEN 'Low' WHEN price < 20 THEN 'Middle' WHEN price >= 20 THEN 'High' END AS band
    FROM accounts;

-- A NULL label is unknown: it is not learned from, and `infer` predicts it.
CREATE VIEW Churned AS SELECT id AS account, churned AS truth FROM accounts;
