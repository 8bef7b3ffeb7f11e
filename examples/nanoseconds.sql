-- Timestamps with nanosecond precision.
-- Run it with: firn sql -f examples/nanoseconds.sql
drop table if exists trades purge;

create table trades (id INT, executed TIMESTAMPTZ_NS) partitioned by (days(executed));

insert into trades values
  (1, '2024-03-01 09:30:00.000000001Z'),
  (2, '2024-03-01 10:30:00.000000002+01:00'),
  (3, '1969-12-31 23:59:59.999999999Z');

-- A filter distinguishes timestamps that differ by one nanosecond.
select * from trades where executed > '2024-03-01 09:30:00.000000001Z';

-- Existing rows read the default with full precision.
alter table trades add column settled TIMESTAMP(9) default '2024-03-04 00:00:00.123456789';

-- Version 3 tables also assign each row a stable ID.
select _row_id, * from trades order by executed;
