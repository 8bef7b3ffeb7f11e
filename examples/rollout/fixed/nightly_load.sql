INSERT INTO user_events (event_id, user_id, action_category) VALUES (4, 103, 'logout');
