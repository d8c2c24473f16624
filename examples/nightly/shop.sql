CREATE TABLE orders (order_id int, amount int, updated_at timestamptz);
CREATE TABLE arrived_orders (LIKE orders);
CREATE MATERIALIZED VIEW totals AS SELECT count(*) AS orders, sum(amount) AS amount FROM orders;

INSERT INTO orders VALUES (1, 10, '2026-03-01'), (2, 20, '2026-03-01');
INSERT INTO arrived_orders VALUES (2, 25, '2026-03-02'), (3, 30, '2026-03-02');
