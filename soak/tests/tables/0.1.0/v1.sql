CREATE TABLE v1 (
  id INT NOT NULL, flag BOOLEAN, big BIGINT, ratio FLOAT, score DOUBLE, price DECIMAL(9, 2), day DATE, clock TIME,
  at TIMESTAMP, instant TIMESTAMPTZ, name STRING, key UUID, code FIXED(2), data BINARY, gone STRING,
  point STRUCT<x: INT, y: INT>, items ARRAY<STRUCT<n: INT>>, counts MAP<STRING, INT>
) PARTITIONED BY (flag) TBLPROPERTIES (
  'format-version'='1', 'write.metadata.previous-versions-max'='1', 'write.metadata.delete-after-commit.enabled'='true'
);
INSERT INTO v1 VALUES
  (1, true, -9223372036854775808, 1.5, 'NaN', -1.28, '1969-12-31', '23:59:59.999999', '1969-12-31 23:59:59.999999',
   '2024-02-29 12:00:00+01:00', 'größe, and more than sixteen letters', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', X'00FF',
   X'80', 'old', {'x': 1, 'y': 2}, [{'n': 1}, NULL], MAP {'a': 1, 'b': NULL}),
  (2, true, 2, 2, 2, 2, '2002-02-02', '02:00:00', '2002-02-02', '2002-02-02', 'deleted', NULL, NULL, NULL, 'old',
   NULL, NULL, NULL),
  (3, true, NULL, NULL, -0.0, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, X'', 'old', NULL, [], MAP {});
ALTER TABLE v1 CREATE TAG first;
ALTER TABLE v1
  ALTER id TYPE BIGINT, ALTER ratio TYPE DOUBLE, ALTER price TYPE DECIMAL(20, 2), RENAME name TO label,
  DROP gone, ADD gone STRING AFTER data, RENAME point.x TO east, ALTER point.y FIRST,
  ADD items.element.note STRING, ALTER counts.value TYPE BIGINT;
ALTER TABLE v1 DROP PARTITION FIELD flag, ADD PARTITION FIELD months(day);
INSERT INTO v1 (id, price, day, label, gone, point, items, counts) VALUES
  (4000000000, 123456789012345678.90, '2024-01-31', 'new', 'new', {'y': 3, 'east': 4}, [{'n': 2, 'note': 'hi'}],
   MAP {'c': 5000000000}),
  (5, NULL, '2024-01-01', 'deleted', NULL, NULL, NULL, NULL);
DELETE FROM v1 WHERE id = 5;
