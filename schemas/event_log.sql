-- An event log, with features from before a date and labels from after it.
--
--   events(user_id, kind, happened_on)
--
-- Learn on the past:  --set as_of=2025-01-01 --set until=2025-04-01
-- Predict from today: --set as_of=2025-04-01 --set until=2025-07-01 --for helper.active

-- Features read only this view, so nothing from after the date can leak into them.
CREATE VIEW helper.past AS SELECT user_id, kind FROM events WHERE happened_on < :as_of;
CREATE VIEW helper.future AS
    SELECT user_id, kind FROM events WHERE happened_on >= :as_of AND happened_on < :until;
CREATE VIEW helper.active AS SELECT user_id AS person FROM helper.past WHERE user_id IS NOT NULL;

CREATE VIEW Did AS SELECT user_id AS person, kind AS action FROM helper.past;
CREATE VIEW Frequent AS SELECT user_id AS person FROM helper.past GROUP BY user_id HAVING count(*) >= 3;

-- Only people who were known by then get a label.
CREATE VIEW Buys AS
    SELECT a.person, EXISTS (SELECT 1 FROM helper.future f WHERE f.user_id = a.person AND f.kind = 'purchase') AS truth
    FROM helper.active a;
