-- A table that dashboards read and a nightly job writes.
CREATE TABLE user_events (event_id BIGINT, user_id INT, event_type STRING);
INSERT INTO user_events VALUES (1, 101, 'login'), (2, 102, 'purchase'), (3, 101, 'purchase');
