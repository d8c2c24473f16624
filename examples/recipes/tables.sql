-- The tables of docs/recipes.md.

-- 500 views, of which the first 200 were loaded again under new ids.
CREATE TABLE page_views (id serial, visitor int, page text, detail json, loaded_at timestamptz DEFAULT clock_timestamp());
INSERT INTO page_views (visitor, page, detail) SELECT n, '/page/' || n % 7, CASE WHEN n % 2 = 0 THEN '{"ref": "mail"}'::json END FROM generate_series(1, 500) n;
INSERT INTO page_views (visitor, page, detail) SELECT visitor, page, detail FROM page_views WHERE id <= 200;

CREATE TABLE changes (id int, op text, status text, _cdc jsonb);
INSERT INTO changes VALUES
  (1, 'c', 'placed', '{"ts_ms": 1000, "offset": 9}'),
  (1, 'u', 'paid',   '{"ts_ms": 1000, "offset": 10}'),
  (2, 'c', 'placed', '{"ts_ms": 1000, "offset": 11}'),
  (2, 'd', NULL,     '{"ts_ms": 2000, "offset": 12}'),
  (3, 'c', 'placed', '{"ts_ms": 3000, "offset": 13}');

CREATE TABLE subscribers (id int PRIMARY KEY, email text, signed_up date);
INSERT INTO subscribers VALUES
  (1, 'ada@example.com', '2026-01-05'), (2, 'Ada@Example.com ', '2026-02-11'),
  (3, 'bo@example.com', '2026-01-09'), (4, 'cy@example.com', '2026-03-02');

CREATE TABLE customers (id int PRIMARY KEY, tax_id text, updated_at date);
CREATE TABLE invoices (id int PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE);
INSERT INTO customers VALUES (1, 'DE-100', '2026-01-05'), (2, 'DE-100', '2026-02-11'), (3, 'FR-200', '2026-01-09');
INSERT INTO invoices VALUES (1, 1), (2, 1), (3, 2), (4, 3);

CREATE TABLE contacts (id int PRIMARY KEY, email text, verified boolean, phone text UNIQUE, city text, updated_at date);
CREATE TABLE memberships (contact_id int REFERENCES contacts, club text, PRIMARY KEY (contact_id, club));
CREATE TABLE notes (id int PRIMARY KEY, contact_id int, note text);
INSERT INTO contacts VALUES
  (1, 'ada@example.com',  true,  NULL,       NULL,     '2026-01-05'),
  (2, 'Ada@Example.com ', false, '555-0100', NULL,     '2026-02-11'),
  (3, 'ada@example.com',  false, NULL,       'Leiden', '2026-03-02'),
  (4, 'bo@example.com',   false, '555-0101', 'Porto',  '2026-01-09');
INSERT INTO memberships VALUES (1, 'chess'), (2, 'chess'), (3, 'golf');
INSERT INTO notes VALUES (1, 2, 'asked for a refund'), (2, 4, 'prefers mail');

-- Ten days of hourly readings. The last six came twice, and so did one of nine days ago.
CREATE TABLE readings (reading_id int, measured_at timestamptz);
INSERT INTO readings SELECT n, now() - (n - 0.5) * interval '1 hour' FROM generate_series(1, 240) n;
INSERT INTO readings SELECT * FROM readings WHERE reading_id <= 6 OR reading_id = 216;

CREATE TABLE orders (order_id int, amount int);
INSERT INTO orders SELECT n % 100, n % 100 FROM generate_series(1, 103) n;
