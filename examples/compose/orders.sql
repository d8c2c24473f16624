-- A thousand orders, every fiftieth of which was loaded again after it shipped.
CREATE TABLE orders (order_id bigint, status text, updated_at timestamptz);

INSERT INTO orders
SELECT id, 'placed', timestamptz '2026-01-01 00:00Z' + id * interval '1 minute' FROM generate_series(1, 1000) id;

INSERT INTO orders
SELECT order_id, 'shipped', updated_at + interval '1 day' FROM orders WHERE order_id % 50 = 0;
