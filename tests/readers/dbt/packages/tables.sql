-- The tables on which real dbt ran the macros. `age` is in hours.
create table cells (name text, id int, g text, v int, s text, age int, d date, lo int, hi int, x double);
insert into cells values
  ('clean', 1, 'a', 10, 'ab', 1, '2024-01-01', 0, 10, 1.001),
  ('clean', 2, 'a', 20, 'cd', 2, '2024-01-02', 10, 20, 2.002),
  ('clean', 3, 'b', 30, 'ab', 3, '2024-01-03', 20, 30, 3.003),
  ('clean', 4, 'b', 40, 'ab', 4, '2024-01-04', 30, 40, 4.004),
  ('close', 1, 'a', 10, 'ab', 1, '2024-01-01', 0, 10, 1.002),
  ('close', 2, 'a', 20, 'cd', 2, '2024-01-02', 10, 20, 2.001),
  ('close', 3, 'b', 30, 'ab', 200, '2024-01-03', 21, 30, 3.004),
  ('close', 4, 'b', 40, 'ab', -200, '2024-01-07', 30, 30, 4.003),
  ('dirty', 1, 'a', -5, 'AB', 200, '2024-01-01', 0, 15, 1.5),
  ('dirty', 1, 'a', -5, 'AB', 200, '2024-01-01', 0, 15, 1.5),
  ('dirty', 1, 'a', -5, 'AB', 200, '2024-01-01', 0, 15, 1.5),
  ('dirty', 5, 'b', 900, 'ab', 300, '2024-01-06', 10, 5, 2.5),
  ('dirty', 7, 'c', 7, ' ', 400, '2024-01-09', 7, 7, 9.5),
  ('dirty', 9, 'c', 10, 'x_19', 500, '2024-03-01', 40, 50, 0),
  ('gaps', 1, 'a', 10, 'ab', 1, '2024-01-01', 0, 10, 1.001),
  ('gaps', 2, 'b', null, null, null, null, 10, null, null),
  ('gaps', null, 'a', 20, 'ab', 2, '2024-01-03', null, 30, 2),
  ('gaps', null, 'a', 25, 'ab', 3, '2024-01-04', 40, 45, 2),
  ('gaps', 3, null, 30, '', 200, '2024-01-05', 50, 60, 3),
  ('nulls', null, null, null, null, null, null, null, null, null),
  ('nulls', null, null, null, null, null, null, null, null, null);

create macro rows_of(wanted) as table
  select id, g, v, s, cast(current_timestamp as timestamp) - to_hours(age) as t, d, lo, hi, x
  from cells where name = wanted;
create table clean as from rows_of('clean');
create table close as from rows_of('close');
create table dirty as from rows_of('dirty');
create table gaps as from rows_of('gaps');
create table nulls as from rows_of('nulls');
create table empty as from rows_of('empty');
create table narrow as select id, g from clean;
