-- Fills, indexes, joins and rewrites an in-memory database. @scale multiplies the rows.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, cents INTEGER, note TEXT);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000 * @scale)
INSERT INTO orders
SELECT n, 'customer-' || (n * 7919 % 5003), n * 104729 % 10007, printf('%.*c', n * 31 % 200, 'x')
FROM numbers;
CREATE INDEX orders_by_customer ON orders(customer, cents);

SELECT sum(length(notes))
FROM (SELECT group_concat(upper(note) || id) AS notes FROM orders GROUP BY customer);
SELECT count(DISTINCT a.customer || b.cents) FROM orders a JOIN orders b ON b.id = a.cents;
SELECT sum(length(json_object('id', id, 'customer', customer, 'note', note))) FROM orders;
UPDATE orders SET note = replace(note, 'xxx', 'yz') || customer WHERE id % 3 = 0;
DELETE FROM orders WHERE cents % 4 = 0;
SELECT count(*), sum(length(note)) FROM orders;
