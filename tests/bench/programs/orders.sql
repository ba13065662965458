-- Fills, indexes and queries a table of @rows rows in memory.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < @rows)
INSERT INTO orders SELECT i, 'customer' || (i * 7919 % 5000), printf('%.*c', i % 300, 'x') FROM n;
CREATE INDEX by_customer ON orders(customer);
SELECT sum(length(notes))
FROM (SELECT group_concat(upper(note)) AS notes FROM orders GROUP BY customer);
UPDATE orders SET note = replace(note, 'xx', 'y') || lower(customer);
SELECT count(DISTINCT json_object('c', customer, 'n', note)) FROM orders;
