ALTER TABLE user_events RENAME COLUMN event_type TO action_category KEEP ALIAS FOR 30 DAYS;
