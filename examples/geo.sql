-- Planar (GEOMETRY) and geodesic (GEOGRAPHY) spatial types.
-- Run it with: firn sql -f examples/geo.sql
drop table if exists cities purge;
drop table if exists parcels purge;

create table cities (name STRING, location GEOGRAPHY);

-- A geography column accepts WKT: longitude, then latitude.
insert into cities values ('London', 'POINT (-0.1276 51.5072)'), ('Paris', 'POINT (2.3522 48.8566)');
insert into cities values ('Suva', 'POINT (178.4419 -18.1416)'), ('Apia', 'POINT (-171.7514 -13.8507)');

-- Distances are geodesic, in metres. The Pacific file is skipped by its bounds.
select name, round(ST_Distance(location, ST_Point(4.3517, 50.8503)) / 1000) as km_from_brussels
from cities where ST_DWithin(location, ST_Point(4.3517, 50.8503), 400000) order by 2;

-- A box of longitude and latitude may cross the antimeridian.
select name, location from cities where ST_Intersects(location, ST_MakeEnvelope(170, -25, -165, -10)) order by name;

-- A geometry is planar, in the units of its CRS. A literal takes the CRS of the column that it is compared with.
create table parcels (id INT, outline GEOMETRY('EPSG:27700'));

insert into parcels values
  (1, 'POLYGON ((530000 180000, 530040 180000, 530040 180025, 530000 180025, 530000 180000))'),
  (2, 'POLYGON ((530040 180000, 530100 180000, 530040 180025, 530040 180000))');

select id, ST_Area(outline) as square_metres, ST_AsGeoJSON(outline) as geojson
from parcels where ST_Contains(outline, ST_Point(530050, 180005));
