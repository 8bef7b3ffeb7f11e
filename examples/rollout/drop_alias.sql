ALTER TABLE user_events DROP ALIAS event_type;
