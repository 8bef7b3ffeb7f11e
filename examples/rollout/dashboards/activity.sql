-- Events by kind.
SELECT event_type, count(*) AS events
FROM user_events
GROUP BY event_type
ORDER BY events DESC;

-- Active users.
SELECT count(DISTINCT user_id) AS users FROM user_events;
