-- Events by kind.
SELECT action_category AS event_type, count(*) AS events
FROM user_events
GROUP BY action_category
ORDER BY events DESC;

-- Active users.
SELECT count(DISTINCT user_id) AS users FROM user_events;
