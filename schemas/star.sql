-- A star schema: a table of sales, with a key into each of its dimensions.
--
--   customers(id, segment)   products(id, category)   stores(id, region)
--   sales(id, customer_id, product_id, store_id, amount)

-- Without these, a customer with no segment and no sale would not exist for the model.
CREATE VIEW domain.customer AS SELECT id FROM customers;
CREATE VIEW domain.product AS SELECT id FROM products;

-- Rules are about customers and products, so the sale's own key is left out. Repeats count once.
CREATE VIEW Bought AS SELECT customer_id AS customer, product_id AS product FROM sales;

-- Joining a dimension in here keeps rules short.
CREATE VIEW ShopsIn AS
    SELECT s.customer_id AS customer, t.region
    FROM sales s JOIN stores t ON t.id = s.store_id;

CREATE VIEW Segment AS SELECT id AS customer, segment FROM customers;
CREATE VIEW Category AS SELECT id AS product, category FROM products;

-- A measure becomes a predicate by a fixed threshold.
CREATE VIEW BigSpender AS
    SELECT customer_id AS customer FROM sales GROUP BY customer_id HAVING sum(amount) >= 100;
