-- The cases in each state, for every grouping, label and stage.
--
-- `visits` has a row for each combination of attributes, label, stage and state, over the cases
-- that entered that stage. Attributes are small codes in by_0, by_1 and so on, and are never null,
-- so a null in the result means rolled up. Only those column names are filled in below; no text
-- from a contract or a log ever becomes part of this query.

select
    {attributes},
    label,
    stage,
    state,
    tries,
    sum(cases)::bigint as cases,
    sum(attempts)::bigint as attempts
from visits
group by
    grouping sets ({groupings}),
    label,
    stage,
    state,
    tries
