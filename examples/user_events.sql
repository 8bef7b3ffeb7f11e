-- A table's schema changes under live data, and no data file is ever rewritten.
-- Run it with: firn sql -f examples/user_events.sql
drop table if exists user_events purge;

create table user_events (event_id BIGINT, user_id INT, event_type STRING);

insert into user_events values (1, 101, 'login'), (2, 102, 'page_view');

-- Add columns. Existing rows read them as null.
alter table user_events add columns (device_type STRING, browser_version STRING);

insert into user_events values (3, 103, 'purchase', 'mobile', 'Safari 17'), (4, 101, 'logout', 'desktop', 'Firefox 121');

select * from user_events order by event_id;

-- Drop a column. It is gone from the table, but an older version still shows it.
alter table user_events create tag before_cleanup;

alter table user_events drop column browser_version;

select * from user_events order by event_id;

select * from user_events version as of 'before_cleanup' order by event_id;

-- Rename a column. It keeps its values, because data files identify columns by field ID.
-- From here on `select event_type from user_events` fails, and the error gives the new name.
alter table user_events rename column event_type to action_category;

select event_id, action_category from user_events where action_category = 'login';

-- Widen a type. The old files keep their 32-bit numbers, and a larger one now fits.
alter table user_events alter column user_id type BIGINT;

insert into user_events values (5, 5000000000, 'signup', 'tablet');

-- Reorder columns.
alter table user_events alter column action_category after event_id;

-- Add a struct, and later add fields inside it.
alter table user_events add column user_preferences STRUCT<email_notifications: BOOLEAN, color_theme: STRING>;

insert into user_events
values (6, 'settings', 104, 'desktop', named_struct('email_notifications', true, 'color_theme', 'dark'));

alter table user_events add column user_preferences.mobile_notifications BOOLEAN, add column user_preferences.language_preference STRING;

insert into user_events values (7, 'settings', 105, 'mobile', row(false, 'light', true, 'de'));

-- Five files, written with five different schemas, read as one table.
describe table user_events;

select * from user_events;

select sequence_number, schema_id, summary['added-records'] as added_rows from user_events.snapshots;
