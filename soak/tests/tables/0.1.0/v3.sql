CREATE TABLE v3 (
  id INT NOT NULL, flag BOOLEAN, big BIGINT, ratio FLOAT, score DOUBLE, price DECIMAL(9, 2), day DATE, clock TIME,
  at TIMESTAMP, instant TIMESTAMPTZ, name STRING, key UUID, code FIXED(2), data BINARY, gone STRING,
  point STRUCT<x: INT, y: INT>, items ARRAY<STRUCT<n: INT>>, counts MAP<STRING, INT>
) PARTITIONED BY (flag) TBLPROPERTIES (
  'format-version'='3', 'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read',
  'write.metadata.previous-versions-max'='1', 'write.metadata.delete-after-commit.enabled'='true'
);
INSERT INTO v3 VALUES
  (1, true, -9223372036854775808, 1.5, 'NaN', -1.28, '1969-12-31', '23:59:59.999999', '1969-12-31 23:59:59.999999',
   '2024-02-29 12:00:00+01:00', 'größe, and more than sixteen letters', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', X'00FF',
   X'80', 'old', {'x': 1, 'y': 2}, [{'n': 1}, NULL], MAP {'a': 1, 'b': NULL}),
  (2, true, 2, 2, 2, 2, '2002-02-02', '02:00:00', '2002-02-02', '2002-02-02', 'deleted', NULL, NULL, NULL, 'old',
   NULL, NULL, NULL),
  (3, true, NULL, NULL, -0.0, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, X'', 'old', NULL, [], MAP {});
ALTER TABLE v3 CREATE TAG first;
ALTER TABLE v3
  ALTER id TYPE BIGINT, ALTER ratio TYPE DOUBLE, ALTER price TYPE DECIMAL(20, 2), RENAME name TO label,
  DROP gone, ADD gone STRING AFTER data, RENAME point.x TO east, ALTER point.y FIRST,
  ADD items.element.note STRING, ALTER counts.value TYPE BIGINT;
ALTER TABLE v3 ADD level INT DEFAULT 7;
ALTER TABLE v3 ALTER level SET DEFAULT 8;
ALTER TABLE v3 DROP PARTITION FIELD flag, ADD PARTITION FIELD months(day);
INSERT INTO v3 (id, price, day, label, gone, point, items, counts) VALUES
  (4000000000, 123456789012345678.90, '2024-01-31', 'new', 'new', {'y': 3, 'east': 4}, [{'n': 2, 'note': 'hi'}],
   MAP {'c': 5000000000}),
  (5, NULL, '2024-01-01', 'deleted', NULL, NULL, NULL, NULL);
DELETE FROM v3 WHERE id = 5;
DELETE FROM v3 WHERE id = 2;
UPDATE v3 SET label = 'updated' WHERE id = 3;
ALTER TABLE v3 CREATE TAG plain;
ALTER TABLE v3 ADD COLUMNS (
  payload VARIANT, shape GEOMETRY, place GEOGRAPHY, nanos TIMESTAMP_NS, zoned TIMESTAMPTZ_NS, nothing UNKNOWN
);
INSERT INTO v3 (id, payload, shape, place, nanos, zoned) VALUES
  (6, '{"a": 1, "b": [1.5, null]}', 'LINESTRING (0 0, 5 5)', 'POINT (179 -10)', '1969-12-31 23:59:59.999999999',
   '2262-04-11 23:47:16.854775807+00:00'),
  (7, '{"a": "text"}', 'POINT Z (7 8 9)', NULL, NULL, NULL),
  (8, 'null', NULL, NULL, NULL, NULL);
