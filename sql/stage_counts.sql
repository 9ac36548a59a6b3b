-- The cases in each state, for every grouping, label and stage.
--
-- `visits` has a row for each combination of its columns, over the cases that entered that stage.
-- Attributes are small codes in by_0, by_1 and so on, and are never null, so a null in the result
-- means rolled up. `part` is the separate audit of `within`, and `detail` is a stratum or a
-- sampling weight; each is 0 where there is none. Only column names are filled in below, so no
-- text from a contract or a log ever becomes part of this query.

select
    part,
    {attributes},
    detail,
    label,
    stage,
    state,
    tries,
    sum(cases)::bigint as cases,
    sum(attempts)::bigint as attempts
from visits
group by
    part,
    grouping sets ({groupings}),
    detail,
    label,
    stage,
    state,
    tries
