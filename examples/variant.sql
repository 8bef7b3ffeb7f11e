-- Semi-structured JSON in one column, with file pruning as for a typed column.
-- Run it with: firn sql -f examples/variant.sql
drop table if exists clicks purge;

create table clicks (id BIGINT, payload VARIANT);

-- Text inserted into a variant column is parsed as JSON. Each file shreds its common paths into typed columns.
insert into clicks values
  (1, '{"type": "view", "user": {"id": 9007199254740993}, "tags": ["new", "mobile"]}'),
  (2, '{"type": "buy", "user": {"id": 7}, "price": 19.99}');

insert into clicks values
  (3, parse_json('{"type": "buy", "user": {"id": 8}, "price": "n/a"}')),
  (4, parse_json('{"type": "buy", "price": null}')),
  (5, null);

-- Large integers stay exact.
select id, payload:user.id::bigint as user_id, payload:tags[0]::string as first_tag from clicks order by id;

-- A failed cast is an error; try_variant_get returns null instead.
select payload:type::string as type, count(*) as events, sum(try_variant_get(payload, '$.price', 'decimal(9,2)')) as revenue
from clicks group by 1 order by 1;

-- A missing key, JSON null and SQL null are distinct.
select id, payload is null as no_payload, payload:price is null as no_key, is_variant_null(payload:price) as json_null
from clicks order by id;

-- The bounds in the manifest prune the second file without opening it.
select id, payload from clicks where payload:type::string = 'view';
