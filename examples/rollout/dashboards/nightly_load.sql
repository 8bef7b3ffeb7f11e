INSERT INTO user_events (event_id, user_id, event_type) VALUES (4, 103, 'logout');
